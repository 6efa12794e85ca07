//! Who may call what.

use farm_proto::Digest;
use tonic::{Request, Status, service::Interceptor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    Submitter,
    /// A submitter who may also send bundles, and so have workers run code of theirs.
    Uploader,
    /// A Job that builds for the controller.
    Builder,
}

/// As an interceptor it refuses an unknown token before any message is read.
#[derive(Clone)]
pub struct Access(Option<Vec<(Digest, Role)>>);

/// The caller's role, or none on the private channel, where there is only one user.
#[derive(Clone, Copy)]
struct Caller(Option<Role>);

impl Access {
    /// For a controller that no socket leads to.
    pub fn private() -> Self {
        Self(None)
    }

    pub fn by_token(worker: &str, submitter: &str, uploader: Option<&str>, builder: Option<&str>) -> Self {
        let tokens = [(worker, Role::Worker), (submitter, Role::Submitter)].into_iter();
        let tokens = tokens
            .chain(uploader.map(|token| (token, Role::Uploader)))
            .chain(builder.map(|token| (token, Role::Builder)));
        // Comparing digests takes no time that would tell how much of a token was right.
        Self(Some(tokens.map(|(token, role)| (Digest::of(format!("Bearer {token}")), role)).collect()))
    }
}

impl Interceptor for Access {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let given = request.metadata_mut().remove("authorization").map(|header| Digest::of(header.as_bytes()));
        let role = |tokens: &Vec<(Digest, Role)>| {
            let found = tokens.iter().find(|(token, _)| Some(*token) == given);
            found
                .map(|(_, role)| *role)
                .ok_or_else(|| Status::unauthenticated("the controller does not know this token"))
        };
        request.extensions_mut().insert(Caller(self.0.as_ref().map(role).transpose()?));
        Ok(request)
    }
}

/// The request's message, if its caller has the role.
pub(crate) fn allow<T>(needed: Role, request: Request<T>) -> Result<T, Status> {
    match (request.extensions().get(), needed) {
        (Some(Caller(None)), _)
        | (Some(Caller(Some(Role::Uploader))), Role::Submitter)
        | (Some(Caller(Some(Role::Builder))), Role::Uploader) => Ok(request.into_inner()),
        (Some(Caller(Some(role))), _) if *role == needed => Ok(request.into_inner()),
        (_, Role::Worker) => Err(Status::permission_denied("that takes the worker's token")),
        (_, Role::Builder) => Err(Status::permission_denied("that takes the builder's token")),
        (_, Role::Submitter) => Err(Status::permission_denied("that takes the submitter's token")),
        (_, Role::Uploader) => Err(Status::permission_denied(
            "sending a local build takes the uploader's token, which a controller has only with --allow-uploads",
        )),
    }
}
