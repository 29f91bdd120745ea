package reconcilertest

import (
	"context"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// Table is a list of rows, each of which runs as a subtest in a cluster of its own.
type Table []Row

// Row is one story: what exists, what happens, and what must then be so.
type Row struct {
	Name string
	// Given exists before the controllers start, status included, and passes no admission handler. Namespaces are made
	// as needed. An ownerReference with no UID gets that of the object it names.
	Given Objects
	// Failing makes requests fail from the start, as [Fail] does from a later step.
	Failing []Request
	// Steps happen in order, and the controllers settle after each.
	Steps Steps
	// Want must exist at the end, as for [Has].
	Want Objects
	// Expect must hold at the end. Expectations about what happened look at the whole row.
	Expect Expectations
	// Once reconciles each queued key a single time, at the start and after each step, as Knative's TableTest does. Such a row
	// need not settle, and is not explored.
	Once bool
	// Invariants and Waive add to those of [Options].
	Invariants Expectations
	Waive      Waivers

	options *Options
}

// Options is what the rows of a table share.
type Options struct {
	// CRDs are installed first. A custom kind that has none gets a namespaced one that takes any content and has a
	// status subresource. Objects that are not CRDs are ignored, so a whole config folder will do.
	CRDs Objects
	// RBAC is all that the controllers may do: a request that it forbids fails the row. Roles that come with no
	// binding at all are granted whole. Objects of other groups are ignored. By default everything is allowed.
	RBAC Objects
	// ServiceAccount is who the controllers run as, written NAMESPACE/NAME. The default is the only one that RBAC binds.
	ServiceAccount string
	// AdmissionServiceAccount is who admission handlers run as. The default is ServiceAccount.
	AdmissionServiceAccount string
	// OwnerPermissions checks ownerReferences as the admission plugin OwnerReferencesPermissionEnforcement does, which
	// OpenShift enables: changing them needs delete on the object, and blockOwnerDeletion needs update on the owner's
	// finalizers.
	OwnerPermissions bool
	// Namespace is the system namespace, which holds each [Setting]. The default is "default".
	Namespace string
	// Given exists in every row, before the row's own.
	Given Objects
	// Scheme gives the kinds of Go types that have no GetGroupVersionKind method and are not in client-go's scheme.
	Scheme *runtime.Scheme
	// Context adds values, such as a fake of an outside system, for constructors, [Check] and [Do]. It is called once
	// for each run of a row, so what it makes outlives a restart and is fresh for each fault schedule.
	Context func(context.Context) context.Context
	// Workloads runs stand-ins that make the pods, claims and status of Deployments, StatefulSets and Jobs. Claims are
	// bound and pods are ready at once, until [Pods] says otherwise.
	Workloads bool
	// Hosted says that adapted controllers run under Trimtab's sharedmain in production, and so read their own writes.
	// By default they are run as Knative or controller-runtime would run them.
	Hosted bool

	// Explore replays each row that passes under every fault schedule that its clean run suggests.
	Explore bool
	// Ignore lists fields that exploration does not compare, each written "KIND PATH", such as "Secret data.token" or
	// "Deployment spec.template.spec.containers[web].env[STARTED]". A * stands for any text.
	Ignore []string
	// Serial runs one schedule at a time, for controllers or fakes that keep state in a variable that all runs share. By
	// default as many run at once as go test -parallel says.
	Serial bool
	// Invariants must hold after every reconcile and step, under every schedule. They are made by [Check], [Has] or
	// [Absent].
	Invariants Expectations
	Waive      Waivers
}

// With returns a copy of the table whose rows have the options.
func (table Table) With(options Options) Table {
	table = slices.Clone(table)
	for i := range table {
		table[i].options = &options
	}
	return table
}

// Run runs every row against the definitions, which are controllers and admission handlers.
func (table Table) Run(t *testing.T, definitions ...controller.Definition) {
	t.Helper()
	s, err := newSuite(table, definitions)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close(t)
	if s.sink = capture.SinkOf(t); s.sink != nil {
		s.explore.Only, s.explore.Budget = s.sink.Schedule, s.sink.Budget
	}
	for i := range table {
		t.Run(table[i].Name, func(row *testing.T) {
			row.Helper()
			s.test(row, &table[i])
		})
	}
}

// TestingT is the part of a test that [Row.Run] uses. *testing.T, *testing.B and Ginkgo's GinkgoT() have it.
type TestingT interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Run runs one row as the test itself, for suites that have no subtests, such as Ginkgo's. Take the row from
// [Table.With] to give it options.
func (row Row) Run(t TestingT, definitions ...controller.Definition) {
	t.Helper()
	s, err := newSuite(Table{row}, definitions)
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	defer s.close(t)
	s.test(t, &row)
}
