//! Framing and envelopes: every line on stdin gets exactly one well-formed line on stdout.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::failure::catch_panic;
use crate::payload::{Payload, SAFE_ID, is_safe_id};
use crate::{Failure, Outcome};

const PROTOCOL: &str = "psbt-lab.adapter/0.2";
const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_MESSAGE_CHARS: usize = 2048;
/// Stands in for an id that could not be read.
const UNREADABLE_ID: &str = "invalid-1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    protocol: String,
    id: String,
    operation: String,
    payload: Map<String, Value>,
}

pub(crate) fn serve(implementation: &Value, dispatch: impl Fn(&str, Payload) -> Outcome<Value>) -> io::Result<()> {
    let (mut stdin, mut responses) = (io::stdin().lock(), take_stdout()?);
    while let Some(message) = read_message(&mut stdin)? {
        let id = (message.as_ref().ok())
            .and_then(|message| message["id"].as_str())
            .filter(|id| is_safe_id(id))
            .unwrap_or(UNREADABLE_ID)
            .to_owned();
        let outcome = message.and_then(open_envelope).and_then(|request| {
            catch_panic(|| dispatch(&request.operation, Payload(request.payload))).map_err(Failure::panicked)?
        });
        let mut line = response(&id, implementation, outcome);
        if line.len() > MAX_LINE_BYTES {
            line = response(&id, implementation, Err(line_too_large("response")));
        }
        line.push('\n');
        responses.write_all(line.as_bytes())?;
    }
    Ok(())
}

/// Whatever the library prints must stay out of the responses, so from here on it goes to stderr.
fn take_stdout() -> io::Result<File> {
    unsafe extern "C" {
        fn dup2(from: RawFd, to: RawFd) -> RawFd;
    }
    let responses = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and nothing owns the one that is replaced.
    match unsafe { dup2(io::stderr().as_raw_fd(), io::stdout().as_raw_fd()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(responses.into()),
    }
}

/// Returns `None` at the end of input. A line past the limit is skipped without being kept.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Outcome<Value>>> {
    let mut line = Vec::new();
    let mut limited = input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
    if limited.read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(line_too_large("request"))));
    }
    let message = serde_json::from_slice(&line);
    Ok(Some(message.map_err(Failure::classed("protocol.invalid_json"))))
}

fn open_envelope(message: Value) -> Outcome<Request> {
    let invalid = |cause: String| Failure::new("protocol.invalid_request", cause);
    // Serde would also fill a struct from an array.
    if !message.is_object() {
        return Err(invalid("a request must be an object".into()));
    }
    let request: Request = serde_json::from_value(message).map_err(|error| invalid(error.to_string()))?;
    if request.protocol != PROTOCOL {
        return Err(invalid(format!("protocol must be {PROTOCOL}")));
    }
    if !is_safe_id(&request.id) {
        return Err(invalid(format!("id must be {SAFE_ID}")));
    }
    Ok(request)
}

fn response(id: &str, implementation: &Value, outcome: Outcome<Value>) -> String {
    let mut response = json!({ "protocol": PROTOCOL, "id": id, "implementation": implementation });
    match outcome {
        Ok(output) => {
            response["status"] = "ok".into();
            response["output"] = output;
        }
        Err(failure) => {
            let message: String = match failure.message() {
                "" => "the library gave no message".into(),
                message => message.chars().take(MAX_MESSAGE_CHARS).collect(),
            };
            response["status"] = failure.status().into();
            response["error"] = json!({ "class": failure.class(), "message": message });
        }
    }
    response.to_string()
}

fn line_too_large(what: &str) -> Failure {
    let message = format!("the {what} is longer than {MAX_LINE_BYTES} bytes");
    Failure::new("protocol.line_too_large", message)
}
