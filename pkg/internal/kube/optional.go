package kube

import "context"

type optionalKey struct{}

// Optional marks requests that the caller can do without, so that a refusal is no sign of missing permissions.
func Optional(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionalKey{}, true)
}

// IsOptional reports whether ctx came from [Optional].
func IsOptional(ctx context.Context) bool { return ctx.Value(optionalKey{}) != nil }
