package main

import (
	"bytes"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcutil/psbt"
	"github.com/btcsuite/btcd/txscript"
	"github.com/btcsuite/btcd/wire"

	"psbt-farm/kit"
)

// signer does what the psbt package leaves to its caller: it finds each input's keys and has txscript sign.
type signer struct {
	updater *psbt.Updater
	tx      *wire.MsgTx
	// spent holds each input's spent output, or nil where the PSBT does not give it.
	spent  []*wire.TxOut
	hashes *txscript.TxSigHashes
}

func sign(packet *psbt.Packet, grant kit.Grant) (*psbt.Packet, error) {
	s, err := newSigner(packet)
	if err != nil {
		return nil, err
	}
	matched := false
	unmatched := kit.ReferenceError("no_matching_key", "no granted key belongs to an input that is not yet final")
	for index, input := range packet.Inputs {
		if input.FinalScriptSig != nil || input.FinalScriptWitness != nil {
			continue
		}
		if s.spent[index] == nil {
			unmatched = missingSpentOutput(index)
			continue
		}
		signInput := s.signECDSA
		if txscript.IsPayToTaproot(s.spent[index].PkScript) {
			signInput = s.signTaproot
		}
		for _, key := range grant.Keys {
			signed, err := signInput(index, key)
			if err != nil {
				return nil, err
			}
			matched = matched || signed
		}
	}
	// An unchanged PSBT would read as the library's decision, though it was never asked.
	if !matched {
		return nil, unmatched
	}
	return packet, nil
}

func newSigner(packet *psbt.Packet) (*signer, error) {
	updater, err := psbt.NewUpdater(packet)
	if err != nil {
		return nil, err
	}
	s := &signer{updater: updater, tx: packet.UnsignedTx}
	fetcher := txscript.NewMultiPrevOutFetcher(nil)
	for index, txIn := range s.tx.TxIn {
		spent := spentOutput(&packet.Inputs[index], txIn.PreviousOutPoint)
		s.spent = append(s.spent, spent)
		if spent == nil {
			// txscript cannot hash without one. signTaproot makes no signature that covers this placeholder.
			spent = &wire.TxOut{}
		}
		fetcher.AddPrevOut(txIn.PreviousOutPoint, spent)
	}
	s.hashes = txscript.NewTxSigHashes(s.tx, fetcher)
	return s, nil
}

func spentOutput(input *psbt.PInput, outpoint wire.OutPoint) *wire.TxOut {
	if input.WitnessUtxo != nil {
		return input.WitnessUtxo
	}
	if input.NonWitnessUtxo != nil && uint64(outpoint.Index) < uint64(len(input.NonWitnessUtxo.TxOut)) {
		return input.NonWitnessUtxo.TxOut[outpoint.Index]
	}
	return nil
}

func missingSpentOutput(index int) error {
	return kit.ReferenceError("missing_utxo", "input %d does not give the output that it spends", index)
}

func (s *signer) input(index int) *psbt.PInput {
	return &s.updater.Upsbt.Inputs[index]
}

func privateKey(key kit.Key) *btcec.PrivateKey {
	private, _ := btcec.PrivKeyFromBytes(key.Secret)
	return private
}

func pushes(script, data []byte) bool {
	for tokens := txscript.MakeScriptTokenizer(0, script); tokens.Next(); {
		if bytes.Equal(tokens.Data(), data) {
			return true
		}
	}
	return false
}
