//! Which names the gateway answers under. A page on another site must not reach it through a browser.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, Uri, header};

use super::Refusal;

/// Loopback names, and those that were added.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hosts(Vec<String>);

impl Hosts {
    pub(crate) fn allow(&mut self, host: &str) {
        let name = host.parse::<Authority>().map_or_else(|_| host.to_owned(), |authority| authority.host().to_owned());
        self.0.push(name);
    }

    pub(crate) fn check_host(&self, request: &Parts) -> Result<(), Refusal> {
        let header = request.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        self.check("Host", header.as_ref().or(request.uri.authority()).map(Authority::host))
    }

    pub(super) fn check_origin(&self, request: &Parts) -> Result<(), Refusal> {
        let Some(origin) = request.headers.get(header::ORIGIN) else { return Ok(()) };
        let origin = Uri::try_from(origin.as_bytes()).ok().filter(|origin| origin.scheme().is_some());
        self.check("Origin", origin.as_ref().and_then(Uri::host))
    }

    fn check(&self, header: &str, host: Option<&str>) -> Result<(), Refusal> {
        if host.is_some_and(|host| is_loopback(host) || self.0.iter().any(|name| name.eq_ignore_ascii_case(host))) {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::FORBIDDEN, format!("This {header} is not among the gateway's `allowed_hosts`.")))
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
