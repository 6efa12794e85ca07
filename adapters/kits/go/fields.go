package kit

import (
	"encoding/base64"
	"encoding/json"
	"slices"
)

// fields reads a closed JSON object. It keeps the first problem, which close returns.
type fields struct {
	unread map[string]json.RawMessage
	class  string
	failed *failure
}

func readFields(text []byte, class string) *fields {
	f := &fields{class: class}
	if json.Unmarshal(text, &f.unread) != nil || f.unread == nil {
		f.refuse("expected an object")
	}
	return f
}

func (f *fields) refuse(format string, args ...any) {
	if f.failed == nil {
		f.failed = rejected(f.class, format, args...)
	}
}

func (f *fields) close() *failure {
	var unknown []string
	for key := range f.unread {
		unknown = append(unknown, key)
	}
	if len(unknown) > 0 {
		f.refuse("unknown key %q", slices.Min(unknown))
	}
	return f.failed
}

// field takes a required key. It decodes through a pointer because encoding/json reads null as a zero value.
func field[T any](f *fields, key, expected string) (zero T) {
	var value *T
	err := json.Unmarshal(f.unread[key], &value)
	delete(f.unread, key)
	if err != nil || value == nil {
		f.refuse("%s must be %s", key, expected)
		return zero
	}
	return *value
}

func listField[T any](f *fields, key, expected string) []T {
	var items []T
	for _, item := range field[[]*T](f, key, expected) {
		if item == nil {
			f.refuse("%s must be %s", key, expected)
			return nil
		}
		items = append(items, *item)
	}
	return items
}

func decodeBase64(text string) ([]byte, *failure) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil || base64.StdEncoding.EncodeToString(raw) != text {
		return nil, rejected("protocol.invalid_payload", "the PSBT is not canonical base64")
	}
	return raw, nil
}
