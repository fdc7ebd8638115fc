package lambda

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// A result of preludeType is a stream that begins with its status and headers as JSON, and a delimiter.
	preludeType     = "application/vnd.awslambda.http-integration-response"
	delimiter       = "\x00\x00\x00\x00\x00\x00\x00\x00"
	maxPreludeBytes = 128 << 10
	maxResultBytes  = 64 << 20 // +limit=lambda-result-bytes

	jsonType   = "application/json"
	binaryType = "application/octet-stream"
)

var headerField = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+\n[^\x00-\x08\x0a-\x1f\x7f]*$")

// members are those of a JSON object. Decoding into a struct would ignore the case of their names.
type members map[string]json.RawMessage

// Response returns the answer to r that a runtime means by the result that it posts, with that header.
// If its ContentLength is negative it is a stream, whose body is the rest of result.
func (f Function) Response(r *http.Request, header http.Header, result io.Reader) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: -1}
	contentType := header.Get("Content-Type")
	switch {
	case contentType == preludeType:
		rest := bufio.NewReader(result)
		response.Body = io.NopCloser(rest)
		return response, readPrelude(rest, response)
	case header.Get("Lambda-Runtime-Function-Response-Mode") == "streaming":
		response.Body = io.NopCloser(result)
		setDefaultType(response, contentType)
		setDefaultType(response, binaryType)
		return response, nil
	}
	payload, err := io.ReadAll(io.LimitReader(result, maxResultBytes+1))
	if err != nil {
		return nil, err
	}
	if len(payload) > maxResultBytes {
		return nil, fmt.Errorf("returned more than %d MiB; stream a response of that size", maxResultBytes>>20)
	}
	body, err := f.interpret(payload, isPlainDelivery(r), response)
	if err != nil {
		return nil, err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if len(body) > 0 {
		setDefaultType(response, jsonType)
	}
	// Only the answer to HEAD has a length that its body does not tell.
	if length, err := strconv.ParseUint(response.Header.Get("Content-Length"), 10, 63); err == nil && r.Method == http.MethodHead {
		response.ContentLength = int64(length)
	}
	return response, nil
}

// interpret sets the status and the headers, and returns the body.
func (f Function) interpret(payload []byte, triggered bool, response *http.Response) ([]byte, error) {
	var result members
	_, notJSON := errors.AsType[*json.SyntaxError](json.Unmarshal(payload, &result))
	switch {
	case triggered && len(texts(result["batchItemFailures"])) > 0:
		return nil, errors.New("the result lists the message in batchItemFailures")
	case !isNull(result["statusCode"]):
		if err := result.setHead(response); err != nil {
			return nil, err
		}
		return result.body()
	case f.FirstFormat && !triggered:
		return nil, errors.New("the result has no statusCode, which lambda-v1 needs")
	case notJSON:
		setDefaultType(response, "text/plain; charset=utf-8")
	}
	return payload, nil
}

func readPrelude(stream *bufio.Reader, response *http.Response) error {
	var prelude []byte
	for !bytes.HasSuffix(prelude, []byte(delimiter)) {
		b, err := stream.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the stream ended within its prelude")
		case err != nil:
			return err
		case len(prelude) == maxPreludeBytes:
			return fmt.Errorf("the stream's prelude exceeds %d KiB", maxPreludeBytes>>10)
		}
		prelude = append(prelude, b)
	}
	var head members
	if err := json.Unmarshal(bytes.TrimSuffix(prelude, []byte(delimiter)), &head); err != nil {
		return fmt.Errorf("the stream's prelude is not a JSON object: %w", err)
	}
	err := head.setHead(response)
	setDefaultType(response, binaryType)
	return err
}

func (m members) setHead(response *http.Response) error {
	if !isNull(m["statusCode"]) {
		text := asText(m["statusCode"])
		status, err := strconv.Atoi(text)
		if err != nil || status < 200 || status > 599 {
			return fmt.Errorf("the statusCode is %.60s; give one from 200 to 599", text)
		}
		response.StatusCode = status
	}
	groups := []members{nil, nil, {"Set-Cookie": m["cookies"]}}
	for i, name := range []string{"multiValueHeaders", "headers"} {
		if !isNull(m[name]) && json.Unmarshal(m[name], &groups[i]) != nil {
			return errors.New("headers and multiValueHeaders must be objects")
		}
	}
	for _, group := range groups {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			// Adapters give a header in more than one of these places.
			given := response.Header.Values(name)
			for _, value := range texts(group[name]) {
				if !headerField.MatchString(name + "\n" + value) {
					return fmt.Errorf("the response header %.60q has a character HTTP forbids", name)
				}
				if !slices.Contains(given, value) {
					response.Header.Add(name, value)
				}
			}
		}
	}
	return nil
}

func (m members) body() ([]byte, error) {
	if isNull(m["body"]) {
		return nil, nil
	}
	text := asText(m["body"])
	if asText(m["isBase64Encoded"]) != "true" {
		return []byte(text), nil
	}
	body, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, errors.New("isBase64Encoded is true, but the body is not base64")
	}
	return body, nil
}

func setDefaultType(response *http.Response, contentType string) {
	if response.Header["Content-Type"] == nil && contentType != "" {
		response.Header.Set("Content-Type", contentType)
	}
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// asText returns a string as it is, and any other JSON value as JSON.
func asText(value json.RawMessage) (text string) {
	if isNull(value) || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// texts returns the value, or each one of an array, leaving out nulls.
func texts(value json.RawMessage) (all []string) {
	var values []json.RawMessage
	if json.Unmarshal(value, &values) != nil {
		values = []json.RawMessage{value}
	}
	for _, each := range slices.DeleteFunc(values, isNull) {
		all = append(all, asText(each))
	}
	return all
}
