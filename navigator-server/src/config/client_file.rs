//! Reads the JSON of an MCP client, as one project with one navigator. Keys that belong to the client are ignored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use navigator_core::{Auth, Digest, Error, Instance, OAuth, Project, Result, Secret};

use super::Config;
use super::projects::ServerTable;
use super::settings::Settings;
use super::source::{Source, resolve};
use super::variables::{environment, expand};

const NAME: &str = "default";

pub(super) fn read(source: &Source<'_>) -> Result<Config> {
    let parsed = jsonc_parser::parse_to_ast(source.text, &Default::default(), &Default::default());
    let root = parsed.map_err(|error| source.error(error.range().start, error.kind()))?.value;
    let root = root.as_ref().and_then(Value::as_object);
    let holders = root.into_iter().flat_map(|root| [Some(root), root.get_object("mcp")]).flatten();
    let servers =
        holders.flat_map(|holder| [holder.get_object("mcpServers"), holder.get_object("servers")]).flatten().next();
    let servers = servers.ok_or_else(|| source.error(0, "expected an object with `mcpServers` or `servers`"))?;

    // Editors keep the file in a dot-folder of the workspace, and start paths at the workspace.
    let hidden = source.folder.file_name().is_some_and(|name| name == ".vscode" || name == ".cursor");
    let workspace = source.folder.parent().filter(|_| hidden).unwrap_or(&source.folder);
    let mut reader =
        Reader { source, workspace, project: Project::new(NAME), instance: Instance::new(NAME), notes: Vec::new() };
    let mut allowed = Vec::new();
    for entry in &servers.properties {
        allowed.extend(reader.server(entry)?);
    }
    if allowed.iter().any(|pattern| pattern.contains('/')) {
        reader.instance.allow = Some(allowed);
    }
    let projects = vec![reader.project.instance(reader.instance)];
    Ok(Config { settings: Settings::default(), projects, fingerprint: Digest::of([NAME]), notes: reader.notes })
}

struct Reader<'a> {
    source: &'a Source<'a>,
    workspace: &'a Path,
    project: Project,
    instance: Instance,
    notes: Vec<String>,
}

impl Reader<'_> {
    /// Adds one entry to the project, and returns the patterns of the tools that it allows.
    fn server(&mut self, entry: &ObjectProp<'_>) -> Result<Vec<String>> {
        let name = entry.name.as_str().replace('/', "-");
        let at_entry = |problem: String| self.source.error(entry.start(), problem);
        let fields = entry.value.as_object().ok_or_else(|| at_entry(format!("server `{name}` must be an object")))?;
        let flag = |key| field(fields, &[key]).map(|value| self.flag(value)).transpose();
        if flag("disabled")? == Some(true) || flag("enabled")? == Some(false) {
            return Ok(Vec::new());
        }
        if is_navigator(fields) {
            self.notes.push(format!("server `{name}` is left out, because it is Navigator itself"));
            return Ok(Vec::new());
        }
        let table = self.table(&name, fields)?;
        let server = table.into_server(&name, self.workspace).map_err(at_entry)?;
        if self.project.servers.iter().any(|earlier| earlier.name == server.name) {
            return Err(at_entry(format!("two servers are named `{name}` (letter case is ignored)")));
        }
        let patterns =
            |keys| Ok::<Vec<_>, Error>(self.list(fields, keys)?.iter().map(|tool| format!("{name}/{tool}")).collect());
        let (denied, allowed) = (patterns(&["disabledTools", "excludeTools"])?, patterns(&["includeTools"])?);
        self.instance.deny.extend(denied);
        self.project.servers.push(server);
        Ok(if allowed.is_empty() { vec![name] } else { allowed })
    }

    fn table(&self, name: &str, fields: &Object<'_>) -> Result<ServerTable> {
        let text = |fields, keys| field(fields, keys).map(|value| self.text(value)).transpose();
        let mut table = ServerTable::default();
        if let Some(kind) = field(fields, &["type", "transport", "transportType"]) {
            match self.text(kind)?.to_lowercase().replace(['-', '_'], "").as_str() {
                "stdio" | "local" | "http" | "streamablehttp" | "remote" => {}
                "sse" => table.sse = true,
                other => {
                    return Err(self.source.error(
                        kind.start(),
                        format!("server `{name}`: the type `{other}` can't be used; stdio, http and sse can"),
                    ));
                }
            }
        }
        if let Some(helper) = field(fields, &["headersHelper"]) {
            return Err(self.source.error(
                helper.start(),
                format!("server `{name}`: `headersHelper` is run by the client; use `headers`"),
            ));
        }
        table.command = text(fields, &["command"])?;
        table.url = text(fields, &["url", "serverUrl", "httpUrl"])?.map(Secret::new);
        if table.url.is_some() {
            table.headers = self.map(fields, "headers")?;
            if let Some(client) = field(fields, &["oauth", "auth"]).and_then(Value::as_object) {
                let mut oauth = OAuth::default();
                oauth.client_id = text(client, &["clientId", "CLIENT_ID"])?;
                oauth.client_secret = text(client, &["clientSecret", "CLIENT_SECRET"])?.map(Secret::new);
                oauth.scopes = self.list(client, &["scopes"])?;
                table.auth = (oauth != OAuth::default()).then(|| Auth::user().oauth(oauth));
            }
            return Ok(table);
        }
        table.args = self.list(fields, &["args"])?;
        table.cwd = text(fields, &["cwd"])?.map(PathBuf::from);
        table.env = field(fields, &["envFile"]).map(|file| self.env_file(file)).transpose()?.unwrap_or_default();
        table.env.extend(self.map(fields, "env")?);
        Ok(table)
    }

    fn env_file(&self, value: &Value<'_>) -> Result<BTreeMap<String, Secret>> {
        let path = resolve(self.workspace, self.text(value)?);
        let problem =
            |cause: String| self.source.error(value.start(), format!("`envFile` {}: {cause}", path.display()));
        let text = std::fs::read_to_string(&path).map_err(|error| problem(error.to_string()))?;
        let entries = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
        // The parser's own message would quote the line.
        entries
            .map(|entry| {
                entry.map(|(name, value)| (name, value.into())).map_err(|_| problem("a line is not NAME=value".into()))
            })
            .collect()
    }

    fn flag(&self, value: &Value<'_>) -> Result<bool> {
        value
            .as_boolean_lit()
            .map(|flag| flag.value)
            .ok_or_else(|| self.source.error(value.start(), "expected true or false"))
    }

    fn text(&self, value: &Value<'_>) -> Result<String> {
        match value {
            Value::StringLit(text) => expand(&text.value, |name| self.variable(name)),
            Value::NumberLit(number) => Ok(number.value.to_owned()),
            Value::BooleanLit(flag) => Ok(flag.value.to_string()),
            _ => Err("expected a string".to_owned()),
        }
        .map_err(|cause| self.source.error(value.start(), cause))
    }

    fn list(&self, fields: &Object<'_>, keys: &[&str]) -> Result<Vec<String>> {
        let Some(value) = field(fields, keys) else { return Ok(Vec::new()) };
        let list = value
            .as_array()
            .ok_or_else(|| self.source.error(value.start(), format!("`{}` must be a list", keys[0])))?;
        list.elements.iter().map(|item| self.text(item)).collect()
    }

    fn map(&self, fields: &Object<'_>, key: &str) -> Result<BTreeMap<String, Secret>> {
        let Some(value) = field(fields, &[key]) else { return Ok(BTreeMap::new()) };
        let map =
            value.as_object().ok_or_else(|| self.source.error(value.start(), format!("`{key}` must be an object")))?;
        let set = map.properties.iter().filter(|entry| entry.value.as_null_keyword().is_none());
        set.map(|entry| Ok((entry.name.as_str().to_owned(), self.text(&entry.value)?.into()))).collect()
    }

    fn variable(&self, name: &str) -> Result<String, String> {
        match name {
            "workspaceFolder" | "workspaceRoot" => Ok(self.workspace.display().to_string()),
            "workspaceFolderBasename" => Ok(self.workspace.file_name().unwrap_or_default().display().to_string()),
            "userHome" => {
                dirs::home_dir().map(|home| home.display().to_string()).ok_or_else(|| "there is no home folder".into())
            }
            "pathSeparator" | "/" => Ok(std::path::MAIN_SEPARATOR.into()),
            _ if ["input:", "command:", "config:", "workspaceFolder:"].iter().any(|kind| name.starts_with(kind)) => {
                Err(format!("`${{{name}}}` is filled in by the editor, which Navigator can't ask; use `${{env:NAME}}`"))
            }
            _ => environment(name),
        }
    }
}

/// The value of the first of these keys that is set. Clients spell several of them differently.
fn field<'a, 'b>(fields: &'b Object<'a>, keys: &[&str]) -> Option<&'b Value<'a>> {
    keys.iter()
        .filter_map(|key| fields.get(key))
        .map(|entry| &entry.value)
        .find(|value| value.as_null_keyword().is_none())
}

/// Whether the entry starts `navigator stdio`, or points at the address where this file would be served.
fn is_navigator(fields: &Object<'_>) -> bool {
    let args = fields.get_array("args").into_iter().flat_map(|args| &args.elements).filter_map(Value::as_string_lit);
    let words: Vec<_> =
        fields.get_string("command").into_iter().chain(args).flat_map(|word| word.value.split_whitespace()).collect();
    let program = |word: &&str| matches!(word.rsplit(['/', '\\']).next(), Some("navigator" | "navigator.exe"));
    let starts_stdio = words
        .windows(2)
        .any(|pair| pair[1] == "stdio" && (program(&pair[0]) || pair[0] == "--" && words.contains(&"--config")));
    let own_url = format!("http://{}/mcp", Settings::default().listen);
    let sends_key = fields.get_object("headers").is_some_and(|headers| headers.get("x-api-key").is_some());
    starts_stdio || (sends_key && fields.get_string("url").is_some_and(|url| url.value == own_url))
}
