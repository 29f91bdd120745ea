// Package admission makes admission webhooks from typed functions.
//
// [Mutate] and [Validate] take a function of one object: a generated or built-in type, or an unstructured or
// metadata-only one with [Kind]. The function admits by returning nil and refuses by returning [Denyf]. Any other
// error, a panic or a timeout means that it could not decide, and the request is refused unless it has [FailOpen].
// [FromMethods] makes both from a type's SetDefaults and Validate.
//
// A validating handler also sees writes to the scale subresource. No handler can deny the removal of a finalizer in
// Trimtab's domain, or block that of any other because the stored object breaks its rules.
//
// A mutation's patch holds only what the function changed. Fields that the Go type does not know survive, and zero
// values that the type would add do not appear. The process that hosts a handler makes and rotates its certificates
// and keeps it registered.
package admission
