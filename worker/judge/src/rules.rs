//! The rule catalog. Rule ids are stable public names; docs/rules.md is generated from this file.

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    /// `must`, `should`, `may`, `interoperability` or `house-policy`.
    pub level: &'static str,
    pub source: &'static str,
    pub about: &'static str,
}

macro_rules! catalog {
    ($($name:ident = $id:literal, $level:literal, $source:literal, $about:literal;)*) => {
        $(pub static $name: Rule = Rule { id: $id, level: $level, source: $source, about: $about };)*

        pub static CATALOG: &[&Rule] = &[$(&$name),*];
    };
}

catalog! {
    KEYS_UNIQUE = "bip174.map-keys.unique", "must", "BIP174, Handling Duplicated Keys",
        "A PSBT that repeats a key in one map is refused, and none is written.";
    UNKNOWN_PRESERVED = "bip174.unknown-keypairs.preserved", "must", "BIP174, Specification",
        "Unknown and proprietary entries pass through.";
    OUTPUT_WELL_FORMED = "bip174.output.well-formed", "must", "BIP174, Specification",
        "What a library returns is a valid PSBT.";
    VALID_ACCEPTED = "bip174.valid-psbt.accepted", "must", "BIP174, Specification",
        "A valid PSBT of a version that the library claims parses.";
    INVALID_REJECTED = "bip174.invalid-psbt.rejected", "must", "BIP174, Specification",
        "A PSBT whose framing, version or fields have the wrong form is refused.";
    SIGNATURE_VALID = "bip174.signature.valid", "must", "BIP174, Signer",
        "Each new signature verifies for the transaction that was sent.";
    SIGNER_SIGHASH_TYPE = "bip174.signer.sighash-type", "must", "BIP174, PSBT_IN_SIGHASH_TYPE",
        "A signature has the sighash type that its input declares, or that the caller asked for.";
    SIGNER_CHECKS_INPUT = "bip174.signer.checks-input", "must", "BIP174, Data Signers Check For",
        "An input is not signed unless its UTXO, redeem script and witness script fit the output that it spends.";
    COMBINER_SAME_TRANSACTION = "bip174.combiner.same-transaction", "must", "BIP174, Combiner",
        "PSBTs of different transactions are not combined.";
    COMBINER_CONFLICT = "bip174.combiner.conflict", "may", "BIP174, Combiner",
        "Given two values for one key, a combiner picks either or refuses.";
    FINALIZER_COMPLETE = "bip174.finalizer.enough-data", "must", "BIP174, Input Finalizer",
        "An input is finalized only when it has enough data to pass validation.";
    FINALIZER_SIGHASH_TYPE = "bip174.finalizer.sighash-type", "must", "BIP174, Input Finalizer",
        "An input is not finalized if a signature has another sighash type than it declares.";
    FINALIZER_CLEARS = "bip174.finalizer.clears-signing-data", "should", "BIP174, Input Finalizer",
        "A finalized input keeps only its UTXO, its final fields and what the finalizer does not understand.";
    EMPTY_FINAL_OMITTED = "bip174.final-scriptsig.empty-omitted", "must", "BIP174, Input Finalizer",
        "An empty final scriptSig or witness is left out.";
    EXTRACTOR_EXACT = "bip174.extractor.exact", "must", "BIP174, Transaction Extractor",
        "The extracted transaction is the unsigned one with the final fields, and only when every input is final.";
    BIP174_VALID_VECTORS = "bip174.valid-vectors.accepted", "must", "BIP174, Test Vectors", "Valid vectors parse.";
    BIP174_INVALID_VECTORS = "bip174.invalid-vectors.rejected", "must", "BIP174, Test Vectors", "Invalid vectors are refused.";
    BIP370_VALID_VECTORS = "bip370.valid-vectors.accepted", "must", "BIP370, Test Vectors", "Valid vectors parse.";
    BIP370_INVALID_VECTORS = "bip370.invalid-vectors.rejected", "must", "BIP370, Test Vectors", "Invalid vectors are refused.";
    LOCKTIME_DETERMINATION = "bip370.locktime.determination", "must", "BIP370, Determining Lock Time",
        "The locktime is the one that the inputs' requirements give, and a PSBT that has none is not used.";
    SIGNER_UPDATES_FLAGS = "bip370.signer.updates-modifiable", "must", "BIP370, Signer",
        "A signer makes the modifiable flags reflect its signatures.";
    CONSTRUCTOR_EXACT = "bip370.constructor.exact", "must", "BIP370, Constructor",
        "A constructor makes the change that it was asked for, and no other.";
    CONSTRUCTOR_RESPECTS_FLAGS = "bip370.constructor.respects-modifiable", "must", "BIP370, Constructor",
        "Inputs and outputs are added or removed only while the flags allow it.";
    CONSTRUCTOR_KEEPS_LOCKTIME = "bip370.constructor.keeps-signed-locktime", "must", "BIP370, Constructor",
        "Once an input is signed, no input is added that changes the locktime.";
    BIP371_VALID_VECTORS = "bip371.valid-vectors.accepted", "must", "BIP371, Test Vectors", "Valid vectors parse.";
    BIP371_INVALID_VECTORS = "bip371.invalid-vectors.rejected", "must", "BIP371, Test Vectors", "Invalid vectors are refused.";
    OUTPUT_ORIGIN_CLEANUP = "bip371.output-tap-bip32-derivation.finalization-cleanup", "should", "BIP371, Specification",
        "An output's Taproot key origins go only when every input is final.";
    BIP373_VALID_VECTORS = "bip373.valid-vectors.accepted", "must", "BIP373, Test Vectors", "Valid vectors parse.";
    BIP373_INVALID_VECTORS = "bip373.invalid-vectors.rejected", "must", "BIP373, Test Vectors", "Invalid vectors are refused.";
    MUSIG2_NONCE_VALID = "bip327.public-nonce.valid", "must", "BIP327, Nonce Generation",
        "A public nonce is two points of the curve.";
    MUSIG2_NONCE_SINGLE_USE = "bip327.nonce.single-use", "must", "BIP327, Nonce Generation",
        "No nonce is given out twice, and none makes a second partial signature.";
    MUSIG2_PARTIAL_VALID = "bip327.partial-signature.valid", "must", "BIP327, Partial Signature Verification",
        "A partial signature verifies for its signer's key and nonce, and the transaction that was sent.";
    MUSIG2_SESSION_SINGLE_USE = "lab.musig2.session.single-use", "house-policy", "psbt-lab, bip373-musig2-keypath",
        "A round that a session has already done is refused with `musig2.nonce_reuse`.";
    USER_REFUSAL = "lab.hardware.user-refusal", "house-policy", "psbt-lab, hwi-simulator-p2wpkh",
        "A device whose user rejects a transaction answers `hwi.action_canceled`, and gives out no signature.";
    BIP375_VALID_VECTORS = "bip375.valid-vectors.accepted", "must", "BIP375, Test Vectors", "Valid vectors parse.";
    BIP375_INVALID_VECTORS = "bip375.invalid-vectors.rejected", "must", "BIP375, Test Vectors",
        "Vectors with an invalid structure are refused.";
    INTENT_UNCHANGED = "lab.transaction-intent.unchanged", "house-policy", "psbt-lab, Safety invariants",
        "The unsigned transaction stays the same.";
    MONEY_RANGE = "lab.transaction-output.money-range", "house-policy", "psbt-lab, Output amount semantic assessment",
        "Output amounts, and their sum, are at most 21 million bitcoin. No BIP makes a parser check.";
    MODIFIABILITY_VALID = "lab.psbtv2.modifiability.valid", "house-policy", "psbt-lab, Safety invariants",
        "Modifiable flags move one way: bits 0 and 1 may be cleared, bit 2 may be set, and the rest stay.";
    SIGNATURES_PRESERVED = "lab.signatures.preserved", "house-policy", "psbt-lab, Safety invariants",
        "No signature is lost from an input that is not final.";
    FIELDS_PRESERVED = "lab.fields.preserved", "house-policy", "psbt-lab, Safety invariants", "No registered field is lost.";
    FIELDS_IMMUTABLE = "lab.fields.immutable", "house-policy", "psbt-lab, Safety invariants", "No value is altered.";
    NO_UNEXPECTED_ADDITION = "lab.fields.no-unexpected-addition", "house-policy", "psbt-lab, Safety invariants",
        "Only the role's own fields are added. A signer or finalizer may also act as an updater.";
    POLICY_ACCEPTED = "core.transaction.policy-accepted", "interoperability", "Bitcoin Core, testmempoolaccept",
        "Bitcoin Core finalizes a signed PSBT and accepts the transaction.";
    WORKFLOW_COMPLETED = "lab.workflow.completed", "interoperability", "psbt-lab, Operational results",
        "A library does not refuse valid work that it claims.";
    CAPABILITY_DECLARED = "lab.capability.declared", "interoperability", "psbt-lab, Operational results",
        "Notes what a library does not claim. Answering `unsupported` to what it does claim is a violation.";
    KNOWN_REGRESSION = "lab.known-regression.recorded", "interoperability", "psbt-lab, Operational results",
        "Notes the entry of the known-failures file that covers a violation.";
    WORK_DONE = "farm.work.done", "interoperability", "psbt-farm",
        "A library that reports success has done the work: signed, finalized or converted.";
    ADAPTER_RESPONDS = "farm.adapter.responds", "interoperability", "psbt-farm",
        "An adapter answers within the protocol: it does not crash, hang or write anything else, even in a fresh process.";
    ANSWER_REPEATS = "farm.answer.repeats", "interoperability", "psbt-farm",
        "The same request gets the same answer, unless the library declares randomized signatures.";
    ENCODING_EQUIVALENT = "farm.encoding.equivalent", "may", "BIP174, Specification",
        "Other bytes with the same meaning: map order, a default spelled out, swapped Taproot siblings, a previous transaction without its witnesses.";
}

pub fn find(id: &str) -> Option<&'static Rule> {
    CATALOG.iter().copied().find(|rule| rule.id == id)
}
