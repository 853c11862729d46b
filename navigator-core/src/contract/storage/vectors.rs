use super::unique;
use crate::Digest;
use crate::ports::VectorStore;

/// The suite of [`VectorStore`].
pub async fn vector_store(store: &dyn VectorStore) {
    let model = unique("model");
    let hash = |number: u32| Digest::of([number.to_le_bytes()]);
    let vector = |number: u32| vec![number as f32 / 7.0, -0.0, f32::MIN_POSITIVE / 2.0, f32::NAN];
    let bits = |vector: Vec<f32>| vector.into_iter().map(f32::to_bits).collect::<Vec<_>>();
    store.put_vectors(&model, &[]).await.unwrap();
    assert_eq!(store.vectors(&model, &[]).await.unwrap(), []);

    let forwards: Vec<_> = (0..3000).step_by(2).chain([0]).map(|number| (hash(number), vector(number))).collect();
    let backwards: Vec<_> = forwards.iter().rev().cloned().collect();
    let (first, second) = tokio::join!(store.put_vectors(&model, &forwards), store.put_vectors(&model, &backwards));
    first.and(second).expect("replicas may store the same vectors at once");

    let asked: Vec<_> = (0..3000).rev().chain([2, 2]).collect();
    let found = store.vectors(&model, &asked.iter().copied().map(hash).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(found.len(), asked.len(), "each hash gets an answer");
    for (number, found) in asked.into_iter().zip(found) {
        let stored = (number % 2 == 0).then(|| bits(vector(number)));
        assert_eq!(found.map(bits), stored, "vectors come back in order, bit for bit");
    }
    assert_eq!(store.vectors(&unique("model"), &[hash(0)]).await.unwrap(), [None], "each model has its own vectors");
}
