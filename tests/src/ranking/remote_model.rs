use axum::Json;
use axum::routing::post;
use http::{HeaderMap, StatusCode};
use navigator_core::contract;
use navigator_rank::OpenAiEmbedder;
use serde_json::Value;

use super::*;

/// The real model behind OpenAI's interface. Its vectors come in reverse order and are not of unit length.
async fn embeddings(headers: HeaderMap, Json(body): Json<Value>) -> Result<Json<Value>, (StatusCode, String)> {
    let key = headers["authorization"].to_str().unwrap();
    if key != "Bearer right-key" {
        return Err((StatusCode::UNAUTHORIZED, format!("{key} is wrong")));
    }
    assert_eq!(body["model"], "mini");
    let vectors =
        MODEL.embed(EmbedRequest::urgent(serde_json::from_value(body["input"].clone()).unwrap())).await.unwrap();
    let item = |(index, vector): (usize, &Vec<f32>)| json!({"index": index, "embedding": vector.iter().map(|value| value * 3.0).collect::<Vec<_>>()});
    Ok(Json(json!({"data": vectors.iter().enumerate().rev().map(item).collect::<Vec<_>>()})))
}

#[tokio::test]
async fn the_remote_embedder_keeps_its_contract() {
    MODEL.prepare().await.unwrap();
    let (url, _server) = serve(Router::new().route("/v1/embeddings", post(embeddings))).await;
    contract::embedder(&OpenAiEmbedder::new(format!("{url}/v1/"), "mini").api_key("right-key".into())).await;
}

#[tokio::test]
async fn a_failing_endpoint_is_explained_without_the_key() {
    let routes = Router::new()
        .route("/v1/embeddings", post(embeddings))
        .route("/page/embeddings", post("<html>"))
        .route("/none/embeddings", post(r#"{"data": []}"#))
        .route("/zero/embeddings", post(r#"{"data": [{"embedding": [0, 0]}]}"#));
    let (url, _server) = serve(routes).await;
    let garbled = "one embedding for each text";
    for (path, cause) in [("v1", "API key"), ("v2", "404"), ("page", garbled), ("none", garbled), ("zero", garbled)] {
        let embedder = OpenAiEmbedder::new(format!("{url}/{path}"), "mini").api_key("wrong-key".into());
        let error = embedder.embed(EmbedRequest::urgent(vec!["tea".to_owned()])).await.unwrap_err();
        assert!(
            error.to_string().contains(cause) && !format!("{error:?}{embedder:?}").contains("wrong-key"),
            "{error}"
        );
    }
}
