package main

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/btcsuite/btcd/btcutil"
	"github.com/btcsuite/btcd/btcutil/psbt"
	"github.com/btcsuite/btcd/txscript"

	"psbt-farm/kit"
)

// signECDSA reports whether key belongs to the input. Updater.Sign decides whether the scripts fit the spent output.
func (s *signer) signECDSA(index int, key kit.Key) (bool, error) {
	input, spent := s.input(index), s.spent[index]
	script := spent.PkScript
	if txscript.IsPayToScriptHash(script) {
		script = input.RedeemScript
	}
	segwit := txscript.IsWitnessProgram(script)
	if txscript.IsPayToWitnessScriptHash(script) {
		script = input.WitnessScript
	}
	if !pushes(script, key.PublicKey) && !pushes(script, btcutil.Hash160(key.PublicKey)) && !hasOrigin(input, key) {
		return false, nil
	}
	if script == nil {
		return false, kit.ReferenceError("missing_script", "input %d lacks its redeem script or witness script", index)
	}

	var signature []byte
	var err error
	sighashType := cmp.Or(input.SighashType, txscript.SigHashAll)
	if segwit {
		signature, err = txscript.RawTxInWitnessSignature(s.tx, s.hashes, index, spent.Value, script, sighashType, privateKey(key))
	} else {
		signature, err = txscript.RawTxInSignature(s.tx, index, script, sighashType, privateKey(key))
	}
	if err != nil {
		return false, err
	}
	_, err = s.updater.Sign(index, signature, key.PublicKey, nil, nil)
	return true, err
}

func hasOrigin(input *psbt.PInput, key kit.Key) bool {
	return slices.ContainsFunc(input.Bip32Derivation, func(origin *psbt.Bip32Derivation) bool {
		return bytes.Equal(origin.PubKey, key.PublicKey)
	})
}
