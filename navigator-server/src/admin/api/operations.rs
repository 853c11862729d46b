//! Turns a typed handler into both a route and its part of the OpenAPI document, so that the two can't drift.

use std::sync::Arc;

use axum::body::{Bytes, to_bytes};
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};
use axum::{Json, Router};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use navigator_core::{Error, Result};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::input::Nothing;
use crate::admin::Admin;
use crate::admin::failure::{ErrorResponse, Failure, FailureKind};

const MAX_BODY_BYTES: usize = 256 * 1024;

pub(super) struct Operations {
    router: Router<Arc<Admin>>,
    paths: Value,
    /// Writes schemas in place.
    inputs: SchemaGenerator,
    /// Collects named schemas for the document's components.
    outputs: SchemaGenerator,
    tag: &'static str,
    prefix: &'static str,
}

impl Default for Operations {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12;
        let outputs = settings().for_serialize().with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            paths: json!({}),
            inputs: settings().with(|it| it.inline_subschemas = true).into_generator(),
            outputs: outputs.into_generator(),
            tag: "",
            prefix: "",
        }
    }
}

impl Operations {
    /// Sets the heading and the start of the path for the operations that follow.
    pub(super) fn group(&mut self, tag: &'static str, prefix: &'static str) -> &mut Self {
        (self.tag, self.prefix) = (tag, prefix);
        self
    }

    /// A handler takes the path's parameters and its input: the JSON body of a POST or PUT, and otherwise the query.
    /// One that returns `()` answers 204.
    pub(super) fn add<P, I, O, F>(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
        handler: impl Fn(Arc<Admin>, P, I) -> F + Clone + Send + Sync + 'static,
    ) -> &mut Self
    where
        P: DeserializeOwned + JsonSchema + Send + 'static,
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let path = format!("{}{path}", self.prefix);
        let (has_body, is_empty) = (matches!(*method, Method::POST | Method::PUT), size_of::<O>() == 0);
        let (in_path, input) = (self.inputs.subschema_for::<P>().into(), self.inputs.subschema_for::<I>().into());
        let output = (!is_empty).then(|| self.outputs.subschema_for::<O>().into());
        self.describe(method, &path, summary, in_path, input, output);

        let serve = move |State(admin), request| async move {
            let (in_path, input) = read(request, has_body).await?;
            let output = handler(admin, in_path, input).await?;
            let response = if is_empty { StatusCode::NO_CONTENT.into_response() } else { Json(output).into_response() };
            Ok::<Response, Failure>(response)
        };
        let filter = MethodFilter::try_from(method.clone()).expect("the table has only standard methods");
        self.router = std::mem::take(&mut self.router).route(&path, on(filter, serve));
        self
    }

    fn describe(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
        in_path: Value,
        input: Value,
        output: Option<Value>,
    ) {
        let content = |schema: Value| json!({"application/json": {"schema": schema}});
        let failure = content(self.outputs.subschema_for::<ErrorResponse>().into());
        let (status, success) = match output {
            Some(schema) => ("200", json!({"description": "It worked.", "content": content(schema)})),
            None => ("204", json!({"description": "It is done."})),
        };
        let mut operation = json!({
            "operationId": operation_id(summary),
            "summary": summary,
            "tags": [self.tag],
            "responses": {status: success, "default": {"description": "It failed.", "content": failure}},
        });
        let mut listed = parameters(&in_path, "path");
        if matches!(*method, Method::POST | Method::PUT) {
            let required = input.get("required").is_some() || method == Method::PUT;
            operation["requestBody"] = json!({"required": required, "content": content(input)});
        } else {
            listed.extend(parameters(&input, "query"));
        }
        operation["parameters"] = listed.into();
        self.paths[path][method.as_str().to_lowercase()] = operation;
    }

    pub(super) fn into_router(mut self) -> Router<Arc<Admin>> {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Navigator admin API", "version": env!("CARGO_PKG_VERSION")},
            // Relative to this document, so that it holds under any prefix.
            "servers": [{"url": ".."}],
            "security": [{"admin_token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.outputs.take_definitions(true),
                "securitySchemes": {"admin_token": {"type": "http", "scheme": "bearer"}},
            },
        });
        let document = ([(CONTENT_TYPE, "application/json")], Bytes::from(document.to_string()));
        let unknown =
            async || Failure::new(FailureKind::NotFound, "there is no such route; /api/openapi.json lists them");
        let wrong_method =
            async |method: Method| Failure::new(FailureKind::MethodNotAllowed, format!("this route takes no {method}"));
        self.router
            .route("/api/openapi.json", get(document))
            .method_not_allowed_fallback(wrong_method)
            .route("/api", any(unknown))
            .route("/api/{*unknown}", any(unknown))
    }
}

async fn read<P: DeserializeOwned + Send, I: DeserializeOwned>(
    request: Request,
    has_body: bool,
) -> Result<(P, I), Failure> {
    let (mut request, body) = request.into_parts();
    let in_path = Path::from_request_parts(&mut request, &()).await;
    let Path(in_path) = in_path.map_err(|refusal| Error::invalid(refusal.body_text()))?;
    if !has_body {
        return Ok((in_path, query(&request.uri)?));
    }
    query::<Nothing>(&request.uri)?;
    let too_large = |_| Failure::new(FailureKind::TooLarge, format!("the body is longer than {MAX_BODY_BYTES} bytes"));
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(too_large)?;
    let input = match body.trim_ascii() {
        [] => Json::from_bytes(b"{}"),
        object @ [b'{', ..] => Json::from_bytes(object),
        // The parser's own message would quote it, and it may be a secret.
        _ => return Err(Error::invalid("the body must be a JSON object").into()),
    };
    Ok((in_path, input.map_err(|refusal| Error::invalid(refusal.body_text()))?.0))
}

fn query<T: DeserializeOwned>(uri: &http::Uri) -> Result<T> {
    Query::try_from_uri(uri).map(|Query(input)| input).map_err(|refusal| Error::invalid(refusal.body_text()))
}

/// One parameter for each property of an object's schema.
fn parameters(object: &Value, location: &str) -> Vec<Value> {
    let parameter = |(name, schema): (&String, &Value)| {
        let required = object["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
        let mut parameter = json!({"name": name, "in": location, "required": required, "schema": schema});
        if let Some(description) = parameter["schema"].as_object_mut().and_then(|it| it.shift_remove("description")) {
            parameter["description"] = description;
        }
        parameter
    };
    object["properties"].as_object().into_iter().flatten().map(parameter).collect()
}

/// `Get a session's trace` becomes `get_session_trace`.
fn operation_id(summary: &str) -> String {
    let summary = summary.to_lowercase().replace("'s", "");
    summary.split([' ', '-']).filter(|word| !["a", "an", "the"].contains(word)).collect::<Vec<_>>().join("_")
}
