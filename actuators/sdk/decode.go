package sdk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// DecodeSpec decodes a providerSpec into a struct, with [Warn] for each field
// that the struct lacks: production manifests hold misspelt and retired ones. A
// spec that is missing, or has a value of the wrong type, is INVALID_CONFIG.
//
// As in OpenShift, names match whatever their case.
func DecodeSpec[Spec any](ctx context.Context, raw []byte) (*Spec, Error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return nil, InvalidConfig("InvalidProviderSpec", "providerSpec.value is missing")
	}
	spec, strict := new(Spec), json.NewDecoder(bytes.NewReader(raw))
	// Most specs are clean, and the search for unknown fields costs five times this.
	if strict.DisallowUnknownFields(); strict.Decode(spec) == nil && strict.InputOffset() == int64(len(raw)) {
		return spec, nil
	}
	spec = new(Spec)
	err := json.Unmarshal(raw, spec)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path := asWritten(raw, mismatch.Field)
		return nil, InvalidConfig("InvalidProviderSpec", "%s must be %s, not %s",
			cmp.Or(path, "providerSpec.value"), jsonKind(mismatch.Type), mismatch.Value).WithField(path)
	}
	if err != nil {
		return nil, InvalidConfig("InvalidProviderSpec", "providerSpec.value cannot be read: %v", err)
	}
	for _, path := range unknownFields(raw, reflect.TypeFor[Spec](), "") {
		if memberType(reflect.TypeFor[commonFields](), path) == nil {
			Warn(ctx, "unknown field %q is ignored", path)
		}
	}
	return spec, nil
}

// SalvageSpec reads what it can of a providerSpec, and skips the rest. It is for
// the calls that must find or delete an instance whose providerSpec is invalid.
func SalvageSpec[Spec any](raw []byte) (spec Spec) {
	_ = json.Unmarshal(raw, &spec)
	return spec
}

// asWritten spells a path as the providerSpec does. The decoder gives Go's name of a field that has no tag.
func asWritten(raw json.RawMessage, path string) string {
	names := strings.Split(path, ".")
	for i, name := range names {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(raw, &members) // Within a list, the decoder's spelling stays.
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if strings.EqualFold(key, name) {
				names[i] = key
			}
		}
		raw = members[names[i]]
	}
	return strings.Join(names, ".")
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	default:
		return "a number that fits " + t.Kind().String()
	}
}

// unknownFields lists every path in raw that t has no field for. The standard
// decoder stops at the first, and does not say where it is.
func unknownFields(raw json.RawMessage, t reflect.Type, path string) (unknown []string) {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return unknownFields(raw, t.Elem(), path)
	case reflect.Slice, reflect.Array:
		var items []json.RawMessage
		_ = json.Unmarshal(raw, &items) // Base64 bytes are no list, and have no fields.
		for i, item := range items {
			unknown = append(unknown, unknownFields(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i))...)
		}
	case reflect.Struct, reflect.Map:
		var members map[string]json.RawMessage
		_ = json.Unmarshal(raw, &members) // The whole spec has decoded already.
		for _, name := range slices.Sorted(maps.Keys(members)) {
			child := strings.TrimPrefix(path+"."+name, ".")
			if member := memberType(t, name); member != nil {
				unknown = append(unknown, unknownFields(members[name], member, child)...)
			} else {
				unknown = append(unknown, child)
			}
		}
	}
	return unknown
}

func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for field := range t.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if field.Anonymous && tag == "" && inner.Kind() == reflect.Struct {
			if member := memberType(inner, name); member != nil {
				return member
			}
		} else if field.IsExported() && tag != "-" && strings.EqualFold(cmp.Or(tag, field.Name), name) {
			return field.Type
		}
	}
	return nil
}
