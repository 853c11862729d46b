//! The HTML, and the headers that protect it. The pages run no script and load nothing.

use std::sync::LazyLock;

use axum::response::{Html, Response};
use maud::{Markup, html};
use navigator_core::{Connection, ServerName, Transport};

use crate::oauth::links::Link;
use crate::page::Style;

/// Its policy has no `form-action`, which browsers would apply to the redirects that follow Connect.
static STYLE: LazyLock<Style> = LazyLock::new(|| Style::new(include_str!("style.css"), ""));

pub(super) async fn protect(mut response: Response) -> Response {
    STYLE.protect(&mut response);
    response
}

fn layout(product: &str, title: &str, content: Markup) -> Html<String> {
    STYLE.document(&format!("{title} · {product}"), html! { main { p.product { (product) } h1 { (title) } (content) } })
}

/// A page that only says something.
pub(super) struct Notice<'a> {
    pub(super) product: &'a str,
    pub(super) title: &'a str,
    pub(super) text: &'a str,
    /// A URL and its label.
    pub(super) action: Option<(String, &'a str)>,
}

impl Notice<'_> {
    pub(super) fn render(self) -> Html<String> {
        let content = html! {
            p.lead { (self.text) }
            @if let Some((url, label)) = self.action { a.button.primary href=(url) { (label) } }
        };
        layout(self.product, self.title, content)
    }
}

pub(super) enum Banner {
    /// Its name comes from the URL, so what is said of it comes from its row.
    Changed(ServerName),
    Failed(ServerName, String),
}

pub(super) struct Row {
    pub(super) connection: Connection,
    /// A call was refused for want of a scope.
    pub(super) needs_more: bool,
}

pub(super) struct LinkPage<'a> {
    pub(super) product: &'a str,
    pub(super) link: &'a Link,
    pub(super) verified: bool,
    pub(super) url: &'a str,
    pub(super) form_token: &'a str,
    pub(super) rows: &'a [Row],
    pub(super) banner: Option<Banner>,
}

impl LinkPage<'_> {
    pub(super) fn render(self) -> Html<String> {
        let content = html! {
            p.lead {
                @match self.link.user() {
                    None => { "Everyone in " strong { (self.link.project()) } " will act through the account that you connect." }
                    Some(user) if self.verified => { "Signed in as " strong { (user) } ". Connect only what you need." }
                    Some(user) => { "This link is for " strong { (user) } ". Go on only if that is you." }
                }
            }
            (self.banner())
            @if self.rows.is_empty() { p { "There is nothing to connect." } }
            ul.servers { @for row in self.rows { li { (self.row(row)) } } }
            p.footnote { "Your assistant never sees your passwords or tokens." }
        };
        let title = if self.link.user().is_some() { "Connect your accounts" } else { "Connect a shared account" };
        layout(self.product, title, content)
    }

    fn banner(&self) -> Markup {
        let row = |name: &ServerName| self.rows.iter().find(|row| row.connection.server.name == *name);
        html! {
            @match &self.banner {
                Some(Banner::Failed(name, cause)) => { p.banner.bad role="alert" { strong { (name) ": " } (cause) } }
                Some(Banner::Changed(name)) => {
                    @if let Some(Row { connection: Connection { server, auth, connected, .. }, .. }) = row(name) {
                        p.banner.good[*connected] role="status" {
                            strong { (server.name) }
                            @if *connected {
                                " is connected. You can go back to your chat."
                            } @else if auth.oauth.is_some() && auth.open_fields().next().is_some() {
                                " is not connected. It needs both steps: Save and Connect."
                            } @else {
                                " is disconnected."
                            }
                        }
                    }
                }
                None => {}
            }
        }
    }

    fn row(&self, Row { connection, needs_more }: &Row) -> Markup {
        let Connection { server, auth, connected, .. } = connection;
        let (state, class) = match (connected, needs_more) {
            (true, true) => ("Needs more access", "warn"),
            (true, false) => ("Connected", "good"),
            (false, _) => ("Not connected", ""),
        };
        let audience = matches!(server.transport, Transport::Http(_)).then(|| server.audience());
        html! {
            header {
                span.initial aria-hidden="true" { (server.name.as_str().chars().next().unwrap_or(' ')) }
                h2 { (server.name) }
                span class={ "state " (class) } { (state) }
                @if let Some(origin) = &audience { p { (origin.trim_start_matches("https://")) } }
            }
            @if auth.open_fields().next().is_some() {
                @if *connected {
                    details { summary { "Replace the saved values" } (self.fields(connection)) }
                } @else {
                    (self.fields(connection))
                }
            }
            @if auth.oauth.is_some() || *connected {
                (self.form(&server.name, "actions", html! {
                    @if auth.oauth.is_some() {
                        button.primary[!connected || *needs_more] name="action" value="connect" {
                            @if *needs_more { "Grant access" } @else if *connected { "Reconnect" } @else { "Connect" }
                        }
                    }
                    @if *connected { button.danger name="action" value="disconnect" { "Disconnect" } }
                }))
            }
        }
    }

    fn fields(&self, connection: &Connection) -> Markup {
        let inputs = html! {
            @for field in connection.auth.open_fields() {
                label {
                    (field.label.as_ref().unwrap_or(&field.name))
                    input type=(if field.secret { "password" } else { "text" }) name={ "field." (field.name) }
                        required autocomplete="off" autocapitalize="off" spellcheck="false";
                }
            }
            button.primary name="action" value="save" { "Save" }
        };
        self.form(&connection.server.name, "fields", inputs)
    }

    fn form(&self, server: &ServerName, class: &str, content: Markup) -> Markup {
        html! {
            form class=(class) method="post" action=(self.url) aria-label=(server) {
                input type="hidden" name="form_token" value=(self.form_token);
                input type="hidden" name="server" value=(server);
                (content)
            }
        }
    }
}
