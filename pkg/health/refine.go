package health

import (
	"fmt"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// refine corrects kstatus's verdict on a trimmed object, and adds the cause
// where kstatus gives only the symptom.
func refine(obj *unstructured.Unstructured, r Result) Result {
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Pod":
		return refinePod(obj, r)
	case "Job.batch":
		if c, ok := findCondition(obj, "True", "Failed", "FailureTarget"); ok {
			return result(Failed, join("Job failed", c.cause()))
		}
		if _, ok := findCondition(obj, "True", "Complete"); ok {
			return r
		}
		if _, ok := findCondition(obj, "True", "Suspended"); ok {
			return result(InProgress, "Job is suspended")
		}
		if r.Ready() {
			return result(InProgress, "Job is running")
		}
	case "Deployment.apps", "ReplicaSet.apps":
		if c, ok := findCondition(obj, "True", "ReplicaFailure"); ok {
			r.Message = join(r.Message, c.cause())
		}
	case "StatefulSet.apps":
		want := kstatus.GetIntField(obj.Object, ".spec.replicas", 1)
		if got := kstatus.GetIntField(obj.Object, ".status.readyReplicas", 0); r.Ready() && got < want {
			return result(InProgress, fmt.Sprintf("Ready: %d/%d", got, want))
		}
	case "Application.trimtab.dev", "ApplicationBinding.trimtab.dev", "Application.app.k8s.io":
		if _, ok := findCondition(obj, "", "Ready"); !ok {
			return result(InProgress, "not reconciled yet")
		}
		return refineByConditions(obj, r)
	default:
		return refineByConditions(obj, r)
	}
	return r
}

func refineByConditions(obj *unstructured.Unstructured, r Result) Result {
	if c, ok := findCondition(obj, "True", "Reconciling", "Stalled"); ok {
		return result(r.Status, join(c.name, c.cause()))
	}
	var c condition
	found := slices.ContainsFunc([]string{"Ready", "Succeeded", "Programmed", "Available"}, func(name string) (ok bool) {
		c, ok = findCondition(obj, "", name)
		return ok
	})
	switch {
	case !found:
		return r
	case c.name == "Succeeded" && c.status == "False":
		return result(Failed, join("Succeeded is False", c.cause()))
	case c.generation != 0 && c.generation < obj.GetGeneration():
		return result(InProgress, fmt.Sprintf("generation is %d, but its %s condition describes generation %d", obj.GetGeneration(), c.name, c.generation))
	case c.status != "True":
		return result(InProgress, join(c.name+" is "+c.status, c.cause()))
	}
	return r
}

func refinePod(obj *unstructured.Unstructured, r Result) Result {
	status, _ := obj.Object["status"].(map[string]any)
	if text(status, "phase") == "Failed" {
		return result(Failed, join("Pod failed", text(status, "reason"), text(status, "message")))
	}
	if r.Ready() {
		return r
	}
	if c, ok := findCondition(obj, "False", "PodScheduled"); ok {
		return result(InProgress, join("Pod is not scheduled", c.cause()))
	}
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} {
		for _, container := range objects(status[list]) {
			waiting, _, _ := unstructured.NestedStringMap(container, "state", "waiting")
			if reason := waiting["reason"]; reason != "" && reason != "PodInitializing" {
				return result(r.Status, join("container "+text(container, "name"), reason, waiting["message"]))
			}
		}
	}
	return r
}

type condition struct {
	name, status, reason, message string
	generation                    int64
}

func (c condition) cause() string { return join(c.reason, c.message) }

// findCondition returns the first condition of one of the types that has the
// status. An empty status stands for any.
func findCondition(obj *unstructured.Unstructured, status string, types ...string) (condition, bool) {
	list, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	for _, c := range objects(list) {
		if slices.Contains(types, text(c, "type")) && (status == "" || text(c, "status") == status) {
			generation, _ := c["observedGeneration"].(int64)
			return condition{text(c, "type"), text(c, "status"), text(c, "reason"), text(c, "message"), generation}, true
		}
	}
	return condition{}, false
}

func objects(list any) []map[string]any {
	items, _ := list.([]any)
	out := make([]map[string]any, 0, len(items))
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			out = append(out, m)
		}
	}
	return out
}

func text(m map[string]any, key string) string {
	s, _ := m[key].(string)
	return s
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}
