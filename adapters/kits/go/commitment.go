package kit

import (
	"bytes"
	"encoding/binary"
	"errors"
)

const (
	globalUnsignedTx       = 0x00
	globalTxVersion        = 0x02
	globalFallbackLocktime = 0x03
	globalInputCount       = 0x04
	globalOutputCount      = 0x05
	globalVersion          = 0xfb
	inputPreviousTxid      = 0x0e
	inputOutputIndex       = 0x0f
	inputSequence          = 0x10
	inputTimeLocktime      = 0x11
	inputHeightLocktime    = 0x12
	outputAmount           = 0x03
	outputScript           = 0x04
)

// unsignedTransaction returns the bytes that a grant commits to.
func unsignedTransaction(psbt []byte) ([]byte, error) {
	maps, ok := bytes.CutPrefix(psbt, []byte("psbt\xff"))
	if !ok {
		return nil, errors.New("the PSBT magic is missing")
	}
	reader := &frameReader{rest: maps}
	global := reader.nextMap()
	var transaction []byte
	if bytes.Equal(global.optional(globalVersion, anyLength), []byte{2, 0, 0, 0}) {
		transaction = rebuildTransaction(reader, global)
		// A library that ignores the version would sign this field instead.
		if stated := global.optional(globalUnsignedTx, anyLength); stated != nil && !bytes.Equal(stated, transaction) {
			reader.fail("field 0x00 and the version 2 fields disagree")
		}
	} else {
		transaction = global.required(globalUnsignedTx, anyLength)
	}
	return transaction, reader.err
}

func rebuildTransaction(reader *frameReader, global frameMap) []byte {
	inputs, outputs := global.count(globalInputCount), global.count(globalOutputCount)
	var locks locktimes
	tx := appendCompactSize(bytes.Clone(global.required(globalTxVersion, 4)), inputs)
	for ; inputs > 0 && reader.err == nil; inputs-- {
		input := reader.nextMap()
		sequence := input.optional(inputSequence, 4)
		if sequence == nil {
			sequence = []byte{0xff, 0xff, 0xff, 0xff}
		}
		tx = append(tx, input.required(inputPreviousTxid, 32)...)
		tx = append(tx, input.required(inputOutputIndex, 4)...)
		tx = append(appendCompactSize(tx, 0), sequence...)
		locks.add(input.optional(inputHeightLocktime, 4), input.optional(inputTimeLocktime, 4))
	}
	tx = appendCompactSize(tx, outputs)
	for ; outputs > 0 && reader.err == nil; outputs-- {
		output := reader.nextMap()
		script := output.required(outputScript, anyLength)
		tx = append(tx, output.required(outputAmount, 8)...)
		tx = append(appendCompactSize(tx, uint64(len(script))), script...)
	}
	return binary.LittleEndian.AppendUint32(tx, uint32(locks.choose(global)))
}

// locktimes gathers what the inputs require, for BIP370's choice.
type locktimes struct {
	required, heightOnly, timeOnly bool
	height, time                   uint64
}

func (l *locktimes) add(height, time []byte) {
	l.required = l.required || height != nil || time != nil
	l.heightOnly = l.heightOnly || (height != nil && time == nil)
	l.timeOnly = l.timeOnly || (time != nil && height == nil)
	l.height, l.time = max(l.height, littleEndian(height)), max(l.time, littleEndian(time))
}

func (l *locktimes) choose(global frameMap) uint64 {
	switch {
	case !l.required:
		return littleEndian(global.optional(globalFallbackLocktime, 4))
	case !l.timeOnly:
		return l.height
	case l.heightOnly:
		global.reader.fail("the inputs require both a height and a time locktime")
	}
	return l.time
}

func inputCount(transaction []byte) uint64 {
	const versionLength = 4
	reader := frameReader{rest: transaction}
	reader.take(versionLength)
	return reader.compactSize()
}
