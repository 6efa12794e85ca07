package kit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"unicode/utf8"
)

const (
	protocol     = "psbt-lab.adapter/0.2"
	maxLineBytes = 4 << 20
	unreadableID = "invalid-1"
)

var safeID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

type object = map[string]any

type server struct {
	identity   identity
	operations []operation
}

// Serve answers requests until stdin ends. It exits with status 1 if it cannot start or a stream breaks.
func Serve[P any](adapter Adapter[P]) {
	responses := os.Stdout
	// Whatever the library prints must stay out of the responses.
	os.Stdout = os.Stderr
	if err := serve(adapter, os.Stdin, responses); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", adapter.Name, err)
		os.Exit(1)
	}
}

func serve[P any](adapter Adapter[P], requests io.Reader, responses io.Writer) error {
	self, err := identify(adapter.Name, adapter.Module)
	if err != nil {
		return err
	}
	granted, err := loadGrants(os.Getenv("PSBT_FARM_FIXTURES"))
	if err != nil {
		return err
	}
	s := server{self, library[P]{adapter, granted}.operations()}
	reader := bufio.NewReader(requests)
	for {
		line, err := readLine(reader)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := s.encode(s.answer(line))
		if err != nil {
			return err
		}
		if _, err := responses.Write(append(response, '\n')); err != nil {
			return err
		}
	}
}

// readLine consumes one line and keeps only as much of it as shows that it is over the limit.
func readLine(reader *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		chunk, err := reader.ReadSlice('\n')
		if len(line) <= maxLineBytes {
			line = append(line, bytes.TrimSuffix(chunk, []byte("\n"))...)
		}
		if errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (s server) answer(line []byte) (id string, output object, failed *failure) {
	if len(line) > maxLineBytes {
		return unreadableID, nil, rejected("protocol.line_too_large", "the request is over %d bytes", maxLineBytes)
	}
	if !utf8.Valid(line) || !json.Valid(line) {
		return unreadableID, nil, rejected("protocol.invalid_json", "the request is not UTF-8 JSON")
	}
	request := readFields(line, "protocol.invalid_request")
	id = field[string](request, "id", "a string")
	if !safeID.MatchString(id) {
		request.refuse("id must match %s", safeID)
		id = unreadableID
	}
	if field[string](request, "protocol", "a string") != protocol {
		request.refuse("protocol must be %s", protocol)
	}
	name := field[string](request, "operation", "a string")
	payload := field[map[string]json.RawMessage](request, "payload", "an object")
	if failed = request.close(); failed != nil {
		return id, nil, failed
	}
	output, failed = s.run(name, &fields{unread: payload, class: "protocol.invalid_payload"})
	return id, output, failed
}

func (s server) run(name string, payload *fields) (output object, failed *failure) {
	defer func() {
		if cause := recover(); cause != nil {
			debug.PrintStack()
			output, failed = nil, &failure{"crashed", "library.panicked", fmt.Sprint(cause)}
		}
	}()
	for _, op := range s.operations {
		if op.name == name {
			return op.run(payload)
		}
	}
	return nil, &failure{"unsupported", "operation.unsupported", fmt.Sprintf("%s does not declare %q", s.identity.Name, name)}
}

func (s server) encode(id string, output object, failed *failure) ([]byte, error) {
	response := object{"protocol": protocol, "id": id, "implementation": s.identity}
	if failed == nil {
		response["status"], response["output"] = "ok", output
	} else {
		response["status"], response["error"] = failed.status, failed.body()
	}
	line, err := json.Marshal(response)
	if len(line) > maxLineBytes && failed == nil {
		return s.encode(id, nil, rejected("protocol.line_too_large", "the response is over %d bytes", maxLineBytes))
	}
	return line, err
}
