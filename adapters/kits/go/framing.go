package kit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// anyLength accepts a field's value at every length.
const anyLength = -1

// frameReader reads the key-value maps of a PSBT. It keeps the first problem in err, and gives zeros after it.
type frameReader struct {
	rest []byte
	err  error
}

// frameMap holds the values of the keys that are one type byte without key data.
type frameMap struct {
	reader *frameReader
	values map[byte][][]byte
}

func (r *frameReader) fail(format string, args ...any) {
	if r.err == nil {
		r.rest, r.err = nil, fmt.Errorf(format, args...)
	}
}

func (r *frameReader) take(length uint64) []byte {
	if length > uint64(len(r.rest)) {
		r.fail("the data ends early")
		return nil
	}
	taken := r.rest[:length:length]
	r.rest = r.rest[length:]
	return taken
}

func (r *frameReader) compactSize() uint64 {
	first := littleEndian(r.take(1))
	if first < 0xfd {
		return first
	}
	return littleEndian(r.take(2 << (first - 0xfd)))
}

func (r *frameReader) nextMap() frameMap {
	values := map[byte][][]byte{}
	for {
		key := r.take(r.compactSize())
		if len(key) == 0 {
			return frameMap{r, values}
		}
		value := r.take(r.compactSize())
		if len(key) == 1 {
			values[key[0]] = append(values[key[0]], value)
		}
	}
}

// optional returns nil for an absent field. A repeat with the same value is left for the library to judge.
func (m frameMap) optional(keyType byte, length int) []byte {
	var found []byte
	for i, value := range m.values[keyType] {
		if i > 0 && !bytes.Equal(value, found) {
			m.reader.fail("field 0x%02x has two values", keyType)
		}
		if length != anyLength && len(value) != length {
			m.reader.fail("field 0x%02x is not %d bytes long", keyType, length)
		}
		found = value
	}
	return found
}

func (m frameMap) required(keyType byte, length int) []byte {
	if m.values[keyType] == nil {
		m.reader.fail("field 0x%02x is missing", keyType)
	}
	return m.optional(keyType, length)
}

func (m frameMap) count(keyType byte) uint64 {
	value := frameReader{rest: m.required(keyType, anyLength)}
	count := value.compactSize()
	if value.err != nil || len(value.rest) > 0 {
		m.reader.fail("field 0x%02x is not a compact size", keyType)
	}
	return count
}

func littleEndian(data []byte) uint64 {
	var padded [8]byte
	copy(padded[:], data)
	return binary.LittleEndian.Uint64(padded[:])
}

func appendCompactSize(data []byte, n uint64) []byte {
	switch {
	case n < 0xfd:
		return append(data, byte(n))
	case n <= math.MaxUint16:
		return binary.LittleEndian.AppendUint16(append(data, 0xfd), uint16(n))
	default:
		// No count or length that fits in a request needs the 8-byte form.
		return binary.LittleEndian.AppendUint32(append(data, 0xfe), uint32(n))
	}
}
