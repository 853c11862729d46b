//! The other gateways, each at its cheapest: they add the upstream's credential and do nothing else that is optional.

use anyhow::Result;
use tokio::process::Command;

use crate::client::Target;
use crate::install;
use crate::navigator::SERVER;
use crate::process::{Process, free_address};
use crate::upstream::{CREDENTIAL, Upstream};

pub(crate) async fn mcp_proxy(upstream: &Upstream) -> Result<(Process, Target)> {
    let (folder, address) = (install::scratch()?, free_address()?);
    let (port, url) = (address.port(), upstream.url(0));
    let configuration = format!(
        r#"proxy = {{ name = "bench", listen = {{ host = "127.0.0.1", port = {port} }} }}
backends = [{{ name = "{SERVER}", transport = "http", url = "{url}", bearer_token = "{CREDENTIAL}shared" }}]
observability = {{ audit = false, log_level = "error", metrics = {{ enabled = false }} }}
"#
    );
    std::fs::write(folder.path().join("proxy.toml"), configuration)?;
    let process = Process::start(&mut Command::new(install::mcp_proxy()?), address, folder).await?;
    Ok((process, Target { address, path: "/", headers: Vec::new() }))
}

pub(crate) async fn fastmcp(upstream: &Upstream) -> Result<(Process, Target)> {
    let (mut command, address) = (Command::new(install::python()?), free_address()?);
    command.arg(install::source("fastmcp_proxy.py")).env("FASTMCP_CHECK_FOR_UPDATES", "off");
    command.args([address.port().to_string(), upstream.url(0), format!("{CREDENTIAL}shared")]);
    let process = Process::start(&mut command, address, install::scratch()?).await?;
    Ok((process, Target { address, path: "/mcp", headers: Vec::new() }))
}
