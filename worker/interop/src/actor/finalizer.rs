//! BIP174, Input Finalizer and Transaction Extractor.

use bitcoin::consensus::encode::serialize_hex;
use farm_engine::{Flow, Stop};
use farm_fixtures::{Fixture, Standing};
use farm_judge::{Location, Observation, Psbt, rules, transition};
use farm_proto::adapter::Operation::{self, Extract, Finalize, FinalizeInputs};
use serde_json::json;

use super::{Actor, Attempt, granted};
use crate::{job::Leave, node};

impl Actor<'_> {
    /// Has the library finalize a fully signed PSBT, and Core accept the transaction.
    /// `None` if it had `leave` to refuse, and did.
    pub async fn finalize(self, fixture: &Fixture, signed: &Psbt, leave: Option<Leave>) -> Flow<Option<Psbt>> {
        let Some(finalized) = self.settle(Finalize, self.try_finalize(&fixture.id, signed).await?, leave)? else {
            return Ok(None);
        };
        self.assert_final(Finalize, &finalized, 0..finalized.inputs.len())?;
        self.core_accepts(fixture.standing, signed, &finalized).await?;
        Ok(Some(finalized))
    }

    /// Has Core accept what the library finalized from `signed`, exactly as it is.
    pub async fn core_accepts(self, standing: Standing, signed: &Psbt, finalized: &Psbt) -> Flow {
        let transaction = finalized.extract().ok_or(Stop::Blamed)?;
        let verdict = match standing {
            // Core checks scripts off the chain only as it finalizes them itself.
            Standing::OffChain
                if node::finalize(self.cx, signed).await?.ok().and_then(|own| own.extract()).as_ref()
                    == Some(&transaction) =>
            {
                Ok(())
            }
            Standing::OffChain => Err("Core finalizes the same signatures otherwise".to_owned()),
            _ => node::accept(self.cx, standing, &transaction)
                .await?
                .map_err(|why| format!("Core does not accept its transaction: {why}")),
        };
        self.core_said(Finalize, verdict)
    }

    /// Judges whatever comes back. It need not be final.
    pub async fn try_finalize(self, grant: &str, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let attempt = self.ask_psbt(Finalize, &granted(psbt, grant)).await?;
        if let Ok(returned) = &attempt {
            self.assert(Finalize, "finalizing-transition", transition::finalize(psbt, returned))?;
        }
        Ok(attempt)
    }

    /// Has the library finalize one input of a fully signed PSBT, and leave the others as they are.
    pub async fn finalize_input(self, fixture: &Fixture, signed: &Psbt, index: usize) -> Flow<Psbt> {
        let mut payload = granted(signed, &fixture.id);
        payload["inputIndexes"] = json!([index]);
        let returned = self.require(FinalizeInputs, self.ask_psbt(FinalizeInputs, &payload).await?)?;
        self.assert(FinalizeInputs, "finalizing-transition", transition::finalize(signed, &returned))?;
        self.assert_final(FinalizeInputs, &returned, [index])?;
        let mut others = signed.inputs.iter().zip(&returned.inputs).enumerate().filter(|&(other, _)| other != index);
        let unasked = others.find(|(_, (before, after))| after.is_final() && !before.is_final()).map(|(other, _)| {
            Observation::violation(
                &rules::NO_UNEXPECTED_ADDITION,
                format!("finalized {} unasked", Location::input(other)),
            )
        });
        self.assert(FinalizeInputs, "left-other-inputs", unasked)?;
        self.core_completes(FinalizeInputs, fixture, &returned).await?;
        Ok(returned)
    }

    pub fn assert_final(self, operation: Operation, psbt: &Psbt, indexes: impl IntoIterator<Item = usize>) -> Flow {
        let open = indexes.into_iter().find(|&index| !psbt.inputs[index].is_final()).map(Location::input);
        let violation = open.map(|input| {
            Observation::violation(&rules::WORK_DONE, format!("reported success, but {input} is not final"))
        });
        self.assert(operation, "added-final-fields", violation)
    }

    /// Has the library extract the transaction that we extract.
    pub async fn extract(self, finalized: &Psbt) -> Flow {
        self.require(Extract, self.try_extract(finalized).await?)
    }

    pub async fn try_extract(self, psbt: &Psbt) -> Flow<Attempt<()>> {
        let output = match self.ask(Extract, &json!({"psbt": psbt.to_base64()})).await? {
            Ok(output) => output,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let extracted = self.text(Extract, &output, "transaction")?;
        let violation = match psbt.extract() {
            Some(transaction) if serialize_hex(&transaction) == extracted => None,
            Some(_) => Some((&rules::EXTRACTOR_EXACT, "extracted another transaction than the PSBT holds")),
            None if psbt.unsigned_transaction().is_err() => {
                Some((&rules::LOCKTIME_DETERMINATION, "extracted a transaction whose locktime cannot be determined"))
            }
            None => {
                Some((&rules::EXTRACTOR_EXACT, "extracted a transaction from a PSBT with an input that is not final"))
            }
        };
        self.assert(Extract, "extracted", violation.map(|(rule, summary)| Observation::violation(rule, summary)))
            .map(Ok)
    }
}
