//! Removes the secrets that Navigator gave to a server from whatever that server sends back.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::common_word::{CommonWord, is_common_word};
use super::mask::MASK;
use super::recognition::{LONGER_THAN_A_WORD, is_secret_setting, looks_random};
use crate::flight::LongText;
use crate::ports::{Upstream, UpstreamError};
use crate::{CallOutcome, JsonObject, Placement, Secret, Tool, Transport};

/// Shorter values turn up in ordinary text by chance, and removing them would damage results.
const MIN_BYTES: usize = 6;
const MAX_LINES: usize = 128;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The known secrets of one account, in each encoding that a server is likely to echo.
#[derive(Clone, Debug, Default)]
pub(crate) struct Redactor {
    /// Longest first, so that a secret that holds another goes whole.
    needles: Vec<Secret>,
    words: Vec<CommonWord>,
}

impl Redactor {
    pub(crate) fn of(upstream: &Upstream) -> Self {
        let mut redactor = Self::default();
        for (field, value) in upstream.fields().filter(|(field, _)| field.secret) {
            match field.placement {
                // Nothing in a path marks a segment as a credential.
                Placement::Path => redactor.add(value.expose()),
                _ => redactor.add_named(&field.name, value.expose()),
            }
        }
        if let Some(grant) = upstream.credential.as_ref().and_then(|credential| credential.oauth.as_ref()) {
            grant.refresh_token.iter().chain([&grant.access_token]).for_each(|token| redactor.add(token.expose()));
        }
        // Client configuration files have no auth fields: their tokens sit among ordinary settings.
        match &upstream.server.transport {
            Transport::Http(http) => {
                let document = http.openapi.as_ref().and_then(|openapi| openapi.document.url());
                document.into_iter().chain([&http.url]).for_each(|url| redactor.add_from_url(url.expose()));
                http.headers.iter().for_each(|(name, value)| redactor.add_setting(name, value.expose()));
            }
            Transport::Command(child) => {
                child.env.iter().for_each(|(name, value)| redactor.add_setting(name, value.expose()));
                let mut flag = "";
                for argument in &child.args {
                    redactor.add_setting(flag, argument);
                    if let Some((name, value)) = argument.split_once(['=', ':']) {
                        redactor.add_setting(name, value.trim());
                    }
                    flag = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
                }
            }
            Transport::Local(_) => {}
        }
        redactor
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.needles.is_empty() && self.words.is_empty()
    }

    fn add_setting(&mut self, name: &str, value: &str) {
        if value.contains("://") {
            self.add_from_url(value);
        } else if is_secret_setting(name, value) {
            self.add_named(name, value);
        }
    }

    fn add_from_url(&mut self, url: &str) {
        let Ok(url) = Url::parse(url) else { return };
        let decode = |part| percent_decode_str(part).decode_utf8_lossy();
        let (name, password) = (decode(url.username()), url.password().map(decode));
        // A name without a password is a secret only when it is long enough to be a token.
        if let Some(secret) = password.as_ref().or(Some(&name).filter(|name| name.len() >= LONGER_THAN_A_WORD)) {
            self.add_named("password", secret);
            // This pair is what a `Basic` header encodes.
            self.add(&format!("{name}:{}", password.as_deref().unwrap_or_default()));
        }
        url.query_pairs().for_each(|(name, value)| self.add_setting(&name, &value));
        url.path().split('/').filter(|segment| looks_random(segment)).for_each(|segment| self.add(segment));
    }

    /// Adds a secret that the server was given under this name.
    pub(super) fn add_named(&mut self, name: &str, secret: &str) {
        let word = without_scheme(secret);
        if word.len() >= MIN_BYTES && is_common_word(word) {
            self.words.push(CommonWord::new(name, word));
            self.add_whole(&STANDARD_NO_PAD.encode(word));
        } else {
            self.add(secret);
        }
    }

    fn add(&mut self, secret: &str) {
        // A log or an error may hold only some lines of a key. Short ones, such as those of a JSON file, are no secret,
        // and `mask` needs the dashed ones to recognise other keys.
        let telling = |line: &&str| line.len() >= LONGER_THAN_A_WORD && *line != secret && !line.starts_with("-----");
        self.needles.extend(secret.lines().map(str::trim).filter(telling).take(MAX_LINES).map(Secret::new));
        self.add_whole(secret);
    }

    pub(crate) fn add_whole(&mut self, secret: &str) {
        let secret = without_scheme(secret);
        if secret.len() < MIN_BYTES {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let forms = [
            secret.to_owned(),
            quoted[1..quoted.len() - 1].to_owned(),
            utf8_percent_encode(secret, RESERVED).to_string(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            STANDARD_NO_PAD.encode(secret),
        ];
        for form in forms.map(Secret::new) {
            if !self.needles.contains(&form) {
                self.needles.push(form);
            }
        }
        self.needles.sort_by_key(|needle| std::cmp::Reverse(needle.expose().len()));
    }

    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for needle in self.needles.iter().map(Secret::expose) {
            if occurs(needle.as_bytes(), text.as_bytes()) {
                text = Cow::Owned(text.replace(needle, MASK));
            }
        }
        self.words.iter().fold(text, |text, word| word.masked(&text).map_or(text, Cow::Owned))
    }

    /// As [`text`](Self::text), for a text of which at most `bytes` and 500 more will be kept. The rest is not even read.
    pub(crate) fn start<'a>(&self, text: &'a str, bytes: usize) -> Cow<'a, str> {
        let longest = self.needles.first().map_or(0, |needle| needle.expose().len());
        self.text(crate::text::head(text, bytes.saturating_add(1024 + longest)))
    }

    pub(crate) fn string(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.text(text) {
            *text = clean;
        }
    }

    pub(crate) fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                self.words.iter().for_each(|word| word.mask_items(items));
                items.iter_mut().for_each(|item| self.value(item));
            }
            Value::Object(fields) => self.object(fields),
            _ => {}
        }
    }

    pub(crate) fn object(&self, fields: &mut JsonObject) {
        self.words.iter().for_each(|word| word.mask_fields(fields));
        fields.values_mut().for_each(|field| self.value(field));
        if fields.keys().any(|key| matches!(self.text(key), Cow::Owned(_))) {
            *fields =
                std::mem::take(fields).into_iter().map(|(key, field)| (self.text(&key).into_owned(), field)).collect();
        }
    }

    /// Whether a string can be redacted without a look at what stands around it, as in JSON that stays text.
    pub(crate) fn needs_no_context(&self) -> bool {
        self.words.is_empty()
    }

    pub(crate) fn outcome(&self, outcome: &mut CallOutcome) {
        match outcome {
            _ if self.is_empty() => {}
            CallOutcome::Complete(result) => {
                // Masking its head could break the mark that stands for the rest.
                let head = result.content.first().and_then(|block| block["text"].as_str()).unwrap_or_default();
                let has_secret = |long: &LongText| {
                    !self.needs_no_context()
                        || self.needles.iter().any(|needle| long.may_contain(needle.expose()))
                        || matches!(self.text(head), Cow::Owned(_))
                };
                if let Some(long) = result.long_text.take_if(|long| has_secret(long)) {
                    long.read_into(&mut result.content);
                }
                result.content.iter_mut().chain(&mut result.structured_content).for_each(|part| self.value(part));
                self.object(&mut result.extra);
                result.structured_text =
                    result.structured_text.take().and_then(|it| it.map_strings(|text| self.text(text)));
            }
            CallOutcome::InputRequired(input) => self.object(&mut input.requests),
            CallOutcome::Task(task) => self.object(task),
        }
    }

    pub(crate) fn error(&self, mut error: UpstreamError) -> UpstreamError {
        let texts = error.detail.iter_mut().chain(&mut error.challenge).chain([&mut error.message]);
        texts.for_each(|text| self.string(text));
        error.rejection.iter_mut().for_each(|rejection| self.value(rejection));
        error
    }

    /// Tool definitions must stay exact, so only what is too long to be a word is removed from them.
    pub(crate) fn tools(&self, tools: &mut Vec<Tool>) {
        let long = self.needles.iter().filter(|needle| needle.expose().len() >= LONGER_THAN_A_WORD);
        let long = Self { needles: long.cloned().collect(), words: Vec::new() };
        if long.is_empty() {
            return;
        }
        // Under another name, a tool would slip past the patterns that deny it.
        tools.retain(|tool| long.text(tool.name()) == tool.name());
        for tool in tools {
            let mut definition = tool.definition().clone();
            definition.iter_mut().for_each(|(_, field)| long.value(field));
            if definition != *tool.definition()
                && let Ok(clean) = Tool::from_json(definition.into())
            {
                *tool = clean;
            }
        }
    }
}

fn occurs(needle: &[u8], text: &[u8]) -> bool {
    // Preparing a fast search takes longer than a plain one through a short text.
    match needle.first() {
        _ if text.len() < needle.len() => false,
        Some(&first) if text.len() <= 1024 => memchr::memchr_iter(first, text).any(|at| text[at..].starts_with(needle)),
        _ => memchr::memmem::find(text, needle).is_some(),
    }
}

fn without_scheme(secret: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    secret.split_once(' ').filter(|(first, _)| is_scheme(first)).map_or(secret, |(_, token)| token)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Owner, Server};

    #[test]
    fn secrets_among_ordinary_settings_go_and_the_settings_stay() {
        let mut server =
            Server::command("s", "x", ["--api-key", "arg-value", "docs/folder", "postgres://u:db%20pass@h/db"]);
        let Transport::Command(child) = &mut server.transport else { unreachable!() };
        child.env = [("GITHUB_PAT".into(), "env/value".into()), ("LOG_LEVEL".into(), "verbose".into())].into();
        let redactor = Redactor::of(&Upstream::new("p", Arc::new(server), Owner::Project));
        assert_eq!(
            redactor.text("arg-value env%2Fvalue db pass verbose docs/folder"),
            format!("{MASK} {MASK} {MASK} verbose docs/folder")
        );
    }

    #[test]
    fn names_of_projects_and_repositories_are_no_secrets() {
        let mut redactor = Redactor::default();
        let (hook, id) = ("Xq7bT2mK9pLw4ZrN8vCd1sYe", "123e4567-e89b-12d3-a456-426614174000");
        redactor.add_setting("JIRA_PROJECT_KEY", "PLATFORM");
        redactor.add_setting("REPO_URL", "https://example.com/acme/payments-service-v2-backend");
        redactor.add_setting("JIRA_KEY", "k3y-4-jira");
        redactor.add_setting("MASTER_KEY", "onlyletters");
        redactor.add_setting("MASTER_KEY", "CAPITALS");
        redactor.add_setting("PROJECT_KEY", "not-a-c0de");
        redactor.add_setting("WEBHOOK", &format!("https://example.com/{id}/{hook}"));
        let ordinary = "PLATFORM-123 in payments-service-v2-backend";
        assert_eq!(redactor.text(ordinary), ordinary);
        assert_eq!(redactor.text(&format!("k3y-4-jira onlyletters {id} {hook}")), [MASK; 4].join(" "));
        assert_eq!(redactor.text("CAPITALS not-a-c0de"), [MASK; 2].join(" "));
    }

    #[test]
    fn a_secret_goes_in_the_parts_and_forms_that_come_back() {
        let server = Server::http("s", "https://svc:pass-word@example.com/mcp");
        let mut redactor = Redactor::of(&Upstream::new("p", Arc::new(server), Owner::Project));
        redactor.add("first-line-of-a-key\r\nsecond-line-of-a-key\r\n");
        redactor.add(&"token ".repeat(200_000));
        redactor.add("-----BEGIN PRIVATE KEY-----\nits-only-line-of-data\n");
        redactor.add_from_url("postgresql://postgres@localhost/app");
        assert_eq!(redactor.text("postgres: -----BEGIN PRIVATE KEY-----"), "postgres: -----BEGIN PRIVATE KEY-----");
        assert_eq!(redactor.text("Basic c3ZjOnBhc3Mtd29yZA== second-line-of-a-key"), format!("Basic {MASK}== {MASK}"));
    }
}
