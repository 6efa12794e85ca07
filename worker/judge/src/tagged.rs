use bitcoin::hashes::{Hash, HashEngine, sha256};

/// BIP340's tagged hash of `parts` joined.
pub(crate) fn tagged_hash(tag: &str, parts: &[&[u8]]) -> [u8; 32] {
    let (tag, mut engine) = (sha256::Hash::hash(tag.as_bytes()), sha256::Hash::engine());
    [&tag[..], &tag[..]].iter().chain(parts).for_each(|part| engine.input(part));
    sha256::Hash::from_engine(engine).to_byte_array()
}
