//! Starts three sample servers behind the gateway, and shows an agent using all five tools.

use std::process::ExitCode;

use clap::Parser;
use navigator_core::BoxError;
use navigator_examples::demo::{CHAT_TOKEN, Demo, USER};

/// Starts a sample chat, tracker and wiki behind the gateway, shows the five tools at work, and keeps serving.
#[derive(Parser)]
struct Args {
    /// Exit after the tour
    #[arg(long)]
    exit: bool,
    /// The loopback port to listen on [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Add this TOML to the configuration, such as a `[language_model]` table
    #[arg(long, value_name = "FILE")]
    settings: Option<std::path::PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<(), BoxError> {
    let read = |path| std::fs::read_to_string(&path).map_err(|error| format!("--settings {path:?}: {error}"));
    let settings = args.settings.map(read).transpose()?.unwrap_or_default();
    println!("Starting. The first start downloads the embedding model.");
    let demo = Demo::start(args.port, &settings).await?;
    let outcome = tokio::select! {
        outcome = show(&demo, args.exit) => outcome,
        interrupted = tokio::signal::ctrl_c() => interrupted.map_err(Into::into),
    };
    demo.shutdown().await;
    outcome
}

async fn show(demo: &Demo, exit: bool) -> Result<(), BoxError> {
    demo.tour(std::io::stdout()).await?;
    if !exit {
        let url = demo.gateway().url();
        println!("\nConsole       {url}/console");
        println!("Admin token   {}", demo.admin_token().expose());
        println!("MCP endpoint  {url}/mcp");
        println!("  x-api-key: {}\n  x-user-email: {USER}", demo.api_key().expose());
        println!(
            "Other users connect the chat with the token `{CHAT_TOKEN}`. Ctrl-C ends the demo and removes its data."
        );
        std::future::pending::<()>().await;
    }
    Ok(())
}
