package kit

import (
	"errors"
	"fmt"
)

const maxMessageLength = 2048

// failure is a response other than "ok".
type failure struct {
	status, class, message string
}

func (f *failure) Error() string { return f.message }

func (f *failure) body() object {
	message := []rune(f.message)
	if len(message) == 0 {
		message = []rune(f.class)
	}
	return object{"class": f.class, "message": string(message[:min(len(message), maxMessageLength)])}
}

func rejected(class, format string, args ...any) *failure {
	return &failure{"rejected", class, fmt.Sprintf(format, args...)}
}

// ReferenceError says that a step which the library leaves to its caller cannot go on. Its class is
// "reference." followed by reason, and it counts neither for nor against the library.
func ReferenceError(reason, format string, args ...any) error {
	return rejected("reference."+reason, format, args...)
}

// libraryFailure gives class to an error that has none yet.
func libraryFailure(class string, err error) *failure {
	var classified *failure
	if errors.As(err, &classified) {
		return classified
	}
	return rejected(class, "%v", err)
}
