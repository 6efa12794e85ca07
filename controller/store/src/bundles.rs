//! Bundles, nodes and vector files, by the digests that plans name them with. To the store they are opaque: whoever
//! puts or uses one checks it against its digest.

use farm_proto::Digest;
use object_store::PutPayload;

use crate::{Store, StoreError, layout::bundle_path};

impl Store {
    /// The first upload stays.
    pub async fn put_bundle(&self, digest: Digest, bytes: impl Into<PutPayload>) -> Result<(), StoreError> {
        let path = bundle_path(digest);
        let is_stored = self.put_new(&path, bytes.into()).await? || self.has(&path).await?;
        if is_stored { Ok(()) } else { Err(self.contended(&path)) }
    }

    pub async fn has_bundle(&self, digest: Digest) -> Result<bool, StoreError> {
        self.has(&bundle_path(digest)).await
    }

    pub async fn get_bundle(&self, digest: Digest) -> Result<Vec<u8>, StoreError> {
        self.get(&bundle_path(digest)).await
    }
}
