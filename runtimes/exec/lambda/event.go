package lambda

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"simmer.dev/simmer/api"
)

const (
	maxBodyBytes = 6 << 20 // +limit=lambda-body-bytes

	headerParams = "X-Simmer-Params"
)

// ErrBodyTooLarge is fit to tell the caller.
var ErrBodyTooLarge = errors.New("the request's body exceeds the 6 MiB that a Lambda event holds; send less")

var (
	textType = regexp.MustCompile(`(?i)^(text/[^;]*|[^;]*[/+](json|x-ndjson|xml|yaml|javascript|graphql|x-www-form-urlencoded))?\s*(;|$)`)
	escape   = regexp.MustCompile(`\+|%[[:xdigit:]]{2}`)
)

type object = map[string]any

// Event reads the request's body, and returns the event as JSON.
func (f Function) Event(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, ErrBodyTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxBodyBytes {
		return nil, ErrBodyTooLarge
	}
	header := maps.Clone(r.Header)
	header.Set("Host", r.Host)
	header.Del(headerParams)
	if isPlainDelivery(r) {
		return marshal(triggerEvent(header, body))
	}
	return marshal(f.requestEvent(r, header, body))
}

// requestEvent returns API Gateway's first format, or a function URL's event with that format's fields.
func (f Function) requestEvent(r *http.Request, header http.Header, body []byte) object {
	if header["X-Forwarded-Proto"] == nil {
		header.Set("X-Forwarded-Proto", "http")
	}
	now := time.Now().UTC()
	path, rawQuery, _ := strings.Cut(r.RequestURI, "?")
	query, headers, route := parseQuery(rawQuery), joined(header), header.Get(api.HeaderRoute)
	domainPrefix, _, _ := strings.Cut(r.Host, ".")
	sourceIP, userAgent := headers["x-real-ip"], headers["user-agent"]
	content, encoded := encode(body, headers["content-type"])

	context := object{
		"accountId":        "anonymous",
		"apiId":            f.Name,
		"domainName":       r.Host,
		"domainPrefix":     domainPrefix,
		"httpMethod":       r.Method,
		"identity":         object{"sourceIp": sourceIP, "userAgent": userAgent},
		"path":             header.Get(api.HeaderForwardedPrefix) + path,
		"protocol":         "HTTP/1.1",
		"requestId":        header.Get(api.HeaderRequestID),
		"requestTime":      now.Format("02/Jan/2006:15:04:05 -0700"),
		"requestTimeEpoch": now.UnixMilli(),
		"resourcePath":     cmp.Or(route, path),
		"stage":            "$default",
	}
	var verified map[string]json.RawMessage
	if json.Unmarshal([]byte(header.Get(api.HeaderClaims)), &verified) == nil {
		claims := mapValues(verified, asText)
		context["authorizer"] = object{"claims": claims, "jwt": object{"claims": claims}}
	}
	event := object{
		"resource":                        cmp.Or(route, path),
		"path":                            path,
		"httpMethod":                      r.Method,
		"multiValueHeaders":               header,
		"multiValueQueryStringParameters": query,
		"requestContext":                  context,
		"isBase64Encoded":                 encoded,
	}
	if f.FirstFormat { // It has as null what the second leaves out.
		maps.Copy(event, object{"body": nil, "pathParameters": nil, "stageVariables": nil})
	}
	if content != "" {
		event["body"] = content
	}
	if params := parseQuery(r.Header.Get(headerParams)); params != nil {
		event["pathParameters"] = mapValues(params, last)
	}
	if f.FirstFormat {
		event["headers"], event["queryStringParameters"] = firstFormatHeaders(header), mapValues(query, last)
		return event
	}

	routeKey := "$default"
	if route != "" {
		routeKey = r.Method + " " + route
	}
	maps.Copy(context, object{
		"http":      object{"method": r.Method, "path": path, "protocol": "HTTP/1.1", "sourceIp": sourceIP, "userAgent": userAgent},
		"routeKey":  routeKey,
		"time":      context["requestTime"],
		"timeEpoch": context["requestTimeEpoch"],
	})
	maps.Copy(event, object{"version": "2.0", "routeKey": routeKey, "rawPath": path, "rawQueryString": rawQuery, "headers": headers})
	if cookies := splitCookies(headers["cookie"]); cookies != nil {
		event["cookies"] = cookies
	}
	if query != nil {
		event["queryStringParameters"] = mapValues(query, func(values []string) string { return strings.Join(values, ",") })
	}
	return event
}

// joined returns the headers by lower-case name.
func joined(header http.Header) map[string]string {
	headers := make(map[string]string, len(header))
	for name, values := range header {
		separator := ","
		if name == "Cookie" {
			separator = "; "
		}
		headers[strings.ToLower(name)] = strings.Join(values, separator)
	}
	return headers
}

// firstFormatHeaders gives each header under both of its usual spellings. API Gateway
// keeps the caller's, which the router does not, and JSON has no way to ignore case.
func firstFormatHeaders(header http.Header) map[string]string {
	headers := make(map[string]string, 2*len(header))
	for name, values := range header {
		value := last(values)
		if name == "Cookie" {
			value = strings.Join(values, "; ")
		}
		headers[name], headers[strings.ToLower(name)] = value, value
	}
	return headers
}

func splitCookies(header string) (cookies []string) {
	for cookie := range strings.SplitSeq(header, ";") {
		if cookie = strings.TrimSpace(cookie); cookie != "" {
			cookies = append(cookies, cookie)
		}
	}
	return cookies
}

// parseQuery keeps the pairs that url.ParseQuery drops: those with a semicolon or a stray percent sign.
// It returns nil if there are none at all.
func parseQuery(raw string) (query map[string][]string) {
	for pair := range strings.FieldsFuncSeq(raw, func(r rune) bool { return r == '&' }) {
		if query == nil {
			query = map[string][]string{}
		}
		name, value, _ := strings.Cut(pair, "=")
		name = unescape(name)
		query[name] = append(query[name], unescape(value))
	}
	return query
}

func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(escaped string) string {
		character, _ := url.QueryUnescape(escaped) // The pattern matches only what is valid.
		return character
	})
}

// encode returns the body as an event holds it, and whether that is base64.
func encode(body []byte, contentType string) (string, bool) {
	if len(body) == 0 || textType.MatchString(contentType) && utf8.Valid(body) {
		return string(body), false
	}
	return base64.StdEncoding.EncodeToString(body), true
}

// marshal leaves "&" and "<" as they are, for runtimes that take an event apart with sed.
func marshal(event any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(event)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// mapValues returns nil for nil, which JSON has as null.
func mapValues[From, To any](from map[string]From, convert func(From) To) map[string]To {
	if from == nil {
		return nil
	}
	to := make(map[string]To, len(from))
	for name, value := range from {
		to[name] = convert(value)
	}
	return to
}

func last(values []string) string { return values[len(values)-1] }
