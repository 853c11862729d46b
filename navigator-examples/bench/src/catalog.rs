//! Made-up tools of a usual size, and the intents that ask for them.

use serde_json::{Value, json};

/// Each with other words for it, and what its description says.
const ACTIONS: [(&str, [&str; 2], &str); 10] = [
    ("get", ["look up", "open"], "Returns all fields of one"),
    ("list", ["show every", "page through each"], "Lists, newest first and one page at a time, each"),
    ("search", ["find a", "look for a matching"], "Searches titles and bodies by keyword for a matching"),
    ("create", ["add a new", "start a"], "Creates, and returns the link to, a new"),
    ("update", ["change the", "edit the"], "Changes the given fields, and leaves the others, of an existing"),
    ("archive", ["put away the", "hide the old"], "Hides from lists, until it is restored, a finished"),
    ("assign", ["hand over the", "pick an owner for the"], "Makes a member of the team responsible for one"),
    ("export", ["download the", "save a copy of the"], "Writes a CSV or PDF file with the content of one"),
    ("share", ["give access to the", "invite someone to the"], "Lets another person or a group read or edit one"),
    ("annotate", ["comment on the", "leave a note on the"], "Adds a comment in Markdown to the discussion of one"),
];
const THINGS: [&str; 25] = [
    "issue",
    "invoice",
    "customer",
    "document",
    "meeting",
    "order",
    "contract",
    "report",
    "campaign",
    "incident",
    "release",
    "shipment",
    "candidate",
    "expense",
    "survey",
    "dashboard",
    "lead",
    "product",
    "refund",
    "task",
    "alert",
    "budget",
    "course",
    "device",
    "license",
];
const TEAMS: [&str; 8] = ["sales", "support", "finance", "legal", "marketing", "engineering", "logistics", "research"];

/// How many different tools there are.
pub(crate) const TOOLS: usize = ACTIONS.len() * THINGS.len() * TEAMS.len();
/// How many of them a usual server has.
pub(crate) const TOOLS_PER_SERVER: usize = 50;
/// How many intents there are for each tool.
pub(crate) const PHRASINGS: usize = 8;

fn thing(tool: usize) -> (&'static str, &'static str) {
    let thing = tool / ACTIONS.len();
    (TEAMS[thing / THINGS.len() % TEAMS.len()], THINGS[thing % THINGS.len()])
}

pub(crate) fn name(tool: usize) -> String {
    let (team, thing) = thing(tool);
    format!("{}_{team}_{thing}", ACTIONS[tool % ACTIONS.len()].0)
}

pub(crate) fn definition(tool: usize) -> Value {
    let ((team, thing), (.., effect)) = (thing(tool), ACTIONS[tool % ACTIONS.len()]);
    json!({
        "name": name(tool),
        "description": format!("{effect} {thing} in the {team} workspace. Use the id from an earlier result."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "integer", "minimum": 0, "description": format!("The id of the {thing}.")},
                "query": {"type": "string", "maxLength": 500, "description": "Words that the title must hold."},
                "labels": {"type": "array", "items": {"type": "string"}, "description": "Labels to filter by."},
                "reply": {"type": "string", "description": "The kind of answer."},
            },
            "required": ["id"],
            "additionalProperties": false,
        },
    })
}

pub(crate) fn intent(tool: usize, phrasing: usize) -> String {
    let ((team, thing), (_, verbs, _)) = (thing(tool), ACTIONS[tool % ACTIONS.len()]);
    let opening = ["I want to", "I need to", "Please", "Help me"][phrasing / 2 % 4];
    format!("{opening} {} {thing} of the {team} team", verbs[phrasing % 2])
}
