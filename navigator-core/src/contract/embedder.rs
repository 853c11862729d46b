//! The suite for [`Embedder`].

use crate::ports::{EmbedRequest, Embedder};

/// Checks an [`Embedder`]. The model has to be one that knows English.
pub async fn embedder(embedder: &dyn Embedder) {
    let model = embedder.model().to_owned();
    assert!(!model.is_empty(), "the model has a name before it loads");
    embedder.prepare().await.expect("prepare");
    embedder.prepare().await.expect("a second prepare");
    assert_eq!(embedder.model(), model, "loading does not change the name");

    let embed = async |request| embedder.embed(request).await.expect("embed");
    let cosine = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    assert!(embed(EmbedRequest::urgent(Vec::new())).await.is_empty(), "no texts give no vectors");

    let long = "a very long text ".repeat(20_000);
    let texts = ["send an email", "delete the old database", "mail a message to someone", "", "天气 ☕\0", &long];
    let texts = texts.map(str::to_owned).to_vec();
    let vectors = embed(EmbedRequest::background(texts.clone())).await;
    assert_eq!(vectors.len(), texts.len(), "each text gets a vector, however odd or long");
    for (text, vector) in texts.into_iter().zip(&vectors) {
        assert_eq!(vector.len(), vectors[0].len(), "all vectors have one size");
        assert!((cosine(vector, vector) - 1.0).abs() < 1e-3, "vectors have unit length");
        let alone = embed(EmbedRequest::urgent(vec![text])).await;
        assert!(cosine(&alone[0], vector) > 0.99, "a vector depends on neither its batch nor its urgency");
    }
    assert!(cosine(&vectors[0], &vectors[2]) > cosine(&vectors[0], &vectors[1]), "alike texts are nearer");
}
