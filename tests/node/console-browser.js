// Chromium at the console, as the tests of its pages drive it. Scripts are on, so markup that got through would run.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

// Runs `walk` in a new browser. Pictures of the pages go to the folder in NAVIGATOR_TEST_SCREENSHOTS, if it is set.
export async function inChromium(walk) {
  const browser = await chromium.launch({
    executablePath: process.env.NAVIGATOR_TEST_CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const context = await browser.newContext({ viewport: { width: 1360, height: 850 } });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  const problems = [];
  page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
  try {
    await walk(operator(page, problems));
    assert.deepEqual(problems, []);
  } catch (error) {
    console.error(`at ${page.url()}:\n${(await page.locator("body").innerText()).slice(0, 3000)}`);
    throw error;
  } finally {
    await browser.close();
  }
}

function operator(page, problems) {
  const loads = async (act) => void (await Promise.all([page.waitForEvent("load"), act()]));
  const main = page.getByRole("main");
  const field = (label) => main.getByLabel(label, { exact: true });
  const text = () => main.innerText();
  return {
    page,
    field,
    text,
    loads,
    link: (name) => loads(() => main.getByRole("link", { name, exact: true }).first().click()),
    press: (name) => loads(() => main.getByRole("button", { name, exact: true }).first().click()),
    section: (name) => loads(() => page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click()),
    unfold: (name) => main.locator("summary", { hasText: name }).first().click(),

    // Another tab at the same page.
    async colleague() {
      const other = await page.context().newPage();
      await other.goto(page.url());
      return operator(other, problems);
    },

    async see(...wanted) {
      const shown = await text();
      for (const words of wanted) assert.ok(shown.includes(words), `the page does not say: ${words}`);
    },

    async signIn(gateway, token) {
      await page.goto(`${gateway}/console`);
      await field("Admin token").fill(token);
      await loads(() => page.keyboard.press("Enter"));
    },

    // The form was refused for this field, which says why, has the keyboard, and still holds what was typed.
    async refused(label, typed, why) {
      assert.equal(await field(label).getAttribute("aria-invalid"), "true", `${label} is not marked as wrong`);
      assert.equal(await field(label).inputValue(), typed);
      assert.match(await page.locator(`#${await field(label).getAttribute("aria-describedby")}`).innerText(), why);
      await page.locator("[aria-invalid]:focus").waitFor();
    },

    // Presses Tab until the control with this name has the keyboard.
    async tabTo(role, name) {
      const target = page.getByRole(role, { name, exact: true }).first();
      const handle = await target.elementHandle();
      for (let presses = 0; presses < 80; presses++) {
        if (await handle.evaluate((element) => element === document.activeElement)) return;
        await page.keyboard.press("Tab");
      }
      assert.fail(`the keyboard does not reach ${name}`);
    },

    // Checks the page at the width of a phone and of a desktop.
    async look(name) {
      assert.equal(await page.locator("img, script, #planted").count(), 0, `markup got into ${name}`);
      const unlabelled = await page.evaluate(() =>
        [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
          .filter((control) => !control.labels.length && !control.ariaLabel)
          .map((control) => control.name),
      );
      assert.deepEqual(unlabelled, [], `${name} has controls without a label`);
      for (const [device, width] of [["phone", 360], ["desktop", 1360]]) {
        await page.setViewportSize({ width, height: 850 });
        const cutOff = await page.evaluate(() =>
          [document.documentElement, ...document.querySelectorAll(".panel")].some((it) => it.scrollWidth > it.clientWidth + 1),
        );
        const folder = process.env.NAVIGATOR_TEST_SCREENSHOTS;
        if (folder) await page.screenshot({ path: `${folder}/manage-${name}-${device}.png`, fullPage: true });
        if (cutOff) problems.push(`${name} does not fit a ${device}`);
      }
    },
  };
}
