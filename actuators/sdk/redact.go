package sdk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// A Secret also holds regions, account IDs and user names. Messages need those,
// so only the values of keys like these are blanked out.
var secretKey = regexp.MustCompile(`(?i)(pass|secret|token|key|credential)[^.]*$|\.key$|key\.pem$`)

// joinToken is a Kubernetes bootstrap token, which a cloud might quote with one line of user data.
var joinToken = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}`)

// Blanking out anything shorter would mangle ordinary words.
const shortestSecret = 4

// secrets are the parts of a request that a cloud might quote back in an error.
type secrets struct {
	credentials *actuatorv1.Credentials
	userData    []byte
}

// redact also makes text valid UTF-8, without which protobuf cannot send it.
func (s secrets) redact(text string) string {
	var values []string
	add := func(value []byte) {
		// Most texts are shorter than the user data, which is not worth copying then.
		if len(value) <= 2*len(text) {
			values = append(values, strings.TrimSpace(string(value)), base64.StdEncoding.EncodeToString(value))
		}
	}
	add(s.userData)
	for _, token := range joinToken.FindAllString(text, -1) {
		if bytes.Contains(s.userData, []byte(token)) {
			values = append(values, token)
		}
	}
	for key, value := range s.credentials.GetData() {
		if secretKey.MatchString(key) {
			add(value)
		}
	}
	// Longest first, as one secret may hold another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		if len(value) >= shortestSecret {
			text = strings.ReplaceAll(text, value, "[redacted]")
		}
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

type redactingHandler struct {
	slog.Handler
	secrets secrets
}

func (h redactingHandler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.secrets.redact(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.redact(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.redact(a)
	}
	return redactingHandler{h.Handler.WithAttrs(clean), h.secrets}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.secrets}
}

func (h redactingHandler) redact(a slog.Attr) slog.Attr {
	value := a.Value.Resolve()
	if bytes, ok := value.Any().([]byte); ok {
		value = slog.StringValue(string(bytes))
	}
	switch value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		return slog.String(a.Key, h.secrets.redact(value.String()))
	default:
		return a
	}
}
