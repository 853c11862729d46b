//! A call as an HTTP request. Parameters stay data: none can change the host, climb the path or add a header.

use std::collections::HashMap;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use navigator_core::flight::Arguments;
use navigator_core::ports::UpstreamCall;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::operation::{BODY, Operation, Place};
use super::style::{self, Names, escape};
use super::supplied::Supplied;
use crate::upstream::http::{Client, HttpRequest};

/// `url` and `headers` are the API's base and what every request carries, with the account's credential in place.
pub(super) fn build(
    client: &Client,
    (mut url, mut headers): (Url, HeaderMap),
    operation: &Operation,
    supplied: &Supplied,
    call: &UpstreamCall,
) -> Result<HttpRequest, String> {
    // A body is sent as it was written, without becoming a tree.
    let text = serde_json::to_string(&Arguments(&call.arguments, call.trip.as_deref())).map_err(|it| it.to_string())?;
    let mut given: HashMap<String, &RawValue> = serde_json::from_str(&text).map_err(|it| it.to_string())?;
    let (mut path, mut query) = (operation.path.clone(), Vec::new());
    let names = Names::new(operation.parameters.iter().filter(|it| it.place == Place::Query).map(|it| &it.name));
    for parameter in &operation.parameters {
        let (property, name) = (&parameter.property, &parameter.name);
        let value = given.remove(property).map_or(Ok(Value::Null), |value| serde_json::from_str(value.get()));
        let value = value.map_err(|error| format!("`{property}`: {error}"))?;
        match &parameter.place {
            Place::Path => {
                let text = parameter.spelling.text(name, &value, escape);
                if value.is_null() || text.is_empty() || climbs(&text) {
                    return Err(format!(
                        "`{property}` is part of a path, so it can't be empty, or step by `.` or `..`"
                    ));
                }
                path = path.replace(&format!("{{{name}}}"), &text);
            }
            Place::Query => query.extend(names.pairs(parameter.spelling, name, &value)?),
            Place::Header(_) if value.is_null() => {}
            Place::Header(header) => {
                let text = HeaderValue::from_bytes(parameter.spelling.text(name, &value, str::to_owned).as_bytes());
                let refused = |_| format!("`{property}` is sent as a header, so it can't hold a control character");
                headers.try_insert(header, text.map_err(refused)?).map_err(|error| error.to_string())?;
            }
        }
    }
    if climbs(&path) {
        return Err("these parameters would make a path that steps by `.` or `..`".into());
    }
    url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    query.iter().try_for_each(|(name, _)| supplied.refuse_query(name))?;
    if !query.is_empty() {
        let fixed = url.query().filter(|fixed| !fixed.is_empty()).map(|fixed| format!("&{fixed}")).unwrap_or_default();
        url.set_query(Some(&(style::encoded(&query) + &fixed)));
    }
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.8"));
    headers.remove(CONTENT_TYPE);
    for (name, value) in [("traceparent", &call.context.traceparent), ("tracestate", &call.context.tracestate)] {
        if let Some(value) = value.as_deref().and_then(|value| HeaderValue::from_str(value).ok()) {
            headers.insert(name, value);
        }
    }
    let body = operation.body.as_ref().and_then(|body| Some((body, given.remove(BODY)?)));
    if let Some(unknown) = given.keys().min() {
        return Err(format!("this tool has no parameter `{unknown}`"));
    }
    let target = client.target(url).map_err(|failure| failure.error.message)?;
    let mut request = HttpRequest::new(operation.method.clone(), target, headers);
    if let Some((body, given)) = body.filter(|(_, given)| given.get() != "null") {
        let (media_type, bytes) = body.encode(given, supplied)?;
        let media_type =
            media_type.try_into().map_err(|_| "the document gives the body a media type that is not valid")?;
        request.headers.insert(CONTENT_TYPE, media_type);
        request.body = bytes.into();
    }
    Ok(request)
}

/// Whether a step is `.` or `..`, also to a service that decodes a path twice or drops what follows a `;`.
fn climbs(path: &str) -> bool {
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    twice.split(['/', '\\']).any(|step| matches!(step.split(';').next(), Some("." | "..")))
}
