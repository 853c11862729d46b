// Takes Alice's authentication link through sign-in, consent and return in Chromium, with scripts turned off.
// Usage: node connect-in-chromium.js <link> <folder for screenshots>
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [link, screenshots] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: process.env.NAVIGATOR_TEST_CHROMIUM,
  // The providers' own pages name a web font, which must not be fetched.
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});

async function open() {
  const context = await browser.newContext({ javaScriptEnabled: false });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  await page.goto(link);
  return page;
}

async function signIn(page, login) {
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

async function look(page, name) {
  const backgrounds = new Set();
  for (const [colorScheme, width] of [["light", 900], ["dark", 340]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 640 });
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `${name} scrolls sideways`);
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    await page.screenshot({ path: `${screenshots}/${name}-${colorScheme}.png`, fullPage: true });
  }
  assert.equal(backgrounds.size, 2, "the style sheet is blocked, or has no dark theme");
}

try {
  const impostor = await open();
  await signIn(impostor, "alice-unverified");
  await impostor.getByText("no verified").waitFor();

  const bob = await open();
  await signIn(bob, "bob");
  await bob.getByRole("heading", { name: "This link is for someone else" }).waitFor();
  assert.equal(await bob.locator("form").count(), 0);
  await look(bob, "other-user");
  await bob.getByRole("link", { name: "Switch account" }).click();
  await bob.locator("[name=login]").waitFor();

  const alice = await open();
  const row = (name) => alice.getByRole("listitem").filter({ has: alice.getByRole("heading", { name }) });
  const status = (text) => alice.getByRole("status").filter({ hasText: text }).waitFor();
  await signIn(alice, "alice");
  await alice.getByText("Signed in as alice@example.com").waitFor();
  await look(alice, "start");

  await row("Notes").getByRole("button", { name: "Connect" }).click();
  await signIn(alice, "alice-at-notes");
  await status("Notes is connected");

  await row("Wiki").getByLabel("Personal access token").fill("a-wiki-token");
  await row("Wiki").getByRole("button", { name: "Save" }).click();
  await status("Wiki is connected");
  await look(alice, "connected");

  await row("Wiki").getByRole("button", { name: "Disconnect" }).click();
  await status("Wiki is disconnected");
} finally {
  await browser.close();
}
