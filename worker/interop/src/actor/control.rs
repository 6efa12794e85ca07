//! A refusal shows something only if the library takes the same work once nothing is unusual about it.

use farm_engine::Flow;
use farm_judge::{Observation, rules};
use farm_proto::adapter::Operation::{self, Combine, Convert, Extract, Finalize, Sign};
use serde_json::json;

use super::{Actor, granted, signer::has_signed};
use crate::{job::Job, reference};

impl Actor<'_> {
    /// If the library has refused in this cell, has it do `operation` on the plain `job`. Other cells judge how well.
    pub async fn control(self, operation: Operation, job: Job) -> Flow {
        if !["refused", "declined"].iter().any(|assertion| self.cx.has_asserted(self.role, assertion)) {
            return Ok(());
        }
        let psbt = match operation {
            Finalize => job.signed(self.cx).await?,
            Extract => job.finalized(self.cx).await?,
            Convert => reference::with_paths(&job.unsigned(self.cx).await?),
            _ => job.unsigned(self.cx).await?,
        };
        let payload = match operation {
            Sign | Finalize => granted(&psbt, &job.fixture.id),
            Combine => json!({"psbts": [psbt.to_base64(), psbt.to_base64()]}),
            Convert => json!({"psbt": psbt.to_base64(), "targetVersion": 2 - job.version}),
            _ => json!({"psbt": psbt.to_base64()}),
        };
        let output = self.require(operation, self.ask(operation, &payload).await?)?;
        let idle = match operation {
            Sign => !has_signed(&psbt, &self.read_psbt(operation, &output)?),
            Finalize => !self.read_psbt(operation, &output)?.inputs.iter().all(|input| input.is_final()),
            _ => false,
        };
        let summary = format!("reported success, but did not {operation} a plain PSBT");
        self.assert(operation, "control", idle.then(|| Observation::violation(&rules::WORK_DONE, summary)))
    }
}
