//! The demo, run as its user runs it.

use std::process::Command;

#[test]
fn the_demo_shows_all_five_tools_at_work() {
    let run = Command::new(env!("CARGO_BIN_EXE_demo")).arg("--exit").output().unwrap();
    let (shown, errors) = (String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success(), "{shown}\n{errors}");

    let compact = shown.replace("\": ", "\":");
    let mut rest = compact.as_str();
    for expected in [
        "-> get_authentication_link",
        "\"authentication_needed\"",
        "-> get_context_map",
        "#incidents",
        "chat quotes issues of tracker",
        "-> suggest_tools",
        "\"tool_name\":\"get_messages\"",
        "\"tool_name\":\"create_issue\"",
        "-> get_tool_schemas",
        "page_id",
        "-> invoke_tools",
        "Checkout has recovered",
        "Payment outage runbook",
        "PAY-104",
        "\"invalid_parameters\"",
        "\"examples\"",
        "Alert when the card provider is slow",
        "PAY-105",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("`{expected}` is not next in:\n{shown}")).1;
    }
}
