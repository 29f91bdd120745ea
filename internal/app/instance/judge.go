package instance

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// judge sets the health of a component and its objects. Its error is one that a retry may mend.
func (r *run) judge(ctx context.Context, l *listing, p *part) (retry error) {
	if p.Retiring {
		return nil
	}
	whole := len(p.items) > 0
	for _, it := range p.items {
		it.health = it.asItIs()
		switch {
		case it.done():
			it.health = it.job.health()
		case len(p.awaited) > 0:
			it.health = health.Result{Status: health.InProgress, Message: "waiting for " + membership.Some(p.awaited, ", ")}
		case !l.observing && !it.child.Settled && it.health.Ready():
			it.health = health.Result{Status: health.InProgress, Message: "not applied yet"}
		}
		whole = whole && it.live != nil && it.health.Status != health.Terminating && (l.observing || it.settled())
	}

	var said []string
	if whole && hasStatusTemplates(&p.Request) {
		err := r.evaluate(ctx, p)
		if err != nil {
			p.items[0].health = health.Result{Status: health.Unknown, Message: l.withoutSecrets(err.Error())}
			if problemOf(err) == nil {
				retry = err
			}
		}
		for source, verdict := range p.verdicts {
			if verdict.Message = l.withoutSecrets(verdict.Message); verdict.Message != "" {
				said = append(said, verdict.Message)
			}
			p.obey(source, verdict)
		}
	}

	p.health = health.Result{Status: health.Ready, Message: strings.Join(said, "; ")}
	for _, it := range p.items {
		if rank(it.health) < rank(p.health) {
			if p.health = it.health; len(p.awaited) == 0 && !slices.Contains(said, it.health.Message) {
				p.health.Message = it.child.Kind.Kind + " " + it.child.Name + ": " + it.health.Message
			}
		}
	}
	p.health.Message = membership.Clip(p.health.Message)
	return retry
}

// asItIs judges an object by kstatus, whatever it was made from.
func (it *item) asItIs() health.Result {
	switch err := it.child.Err; {
	case errors.Is(err, errConcealed):
		return health.Result{Status: health.Unknown, Message: err.Error()}
	case targets.Failed(err):
		return health.Result{Status: health.Failed, Message: membership.Clip(err.Error())}
	case it.live == nil:
		return health.Result{Status: health.InProgress, Message: "it does not exist"}
	}
	if rollout.IsRoute(it.live) && rollout.Broken(it.live) != "" {
		return health.Result{Status: health.InProgress, Message: membership.Clip(rollout.Broken(it.live))}
	}
	if rollout.IsRoute(it.live) {
		return health.OfMetadata(it.live)
	}
	return health.Of(it.live)
}

func hasStatusTemplates(request *render.Request) bool {
	has := func(use render.Use) bool {
		return use.Definition.HealthPolicy != "" || use.Definition.CustomStatus != ""
	}
	return has(request.Component) || slices.ContainsFunc(request.Traits, has)
}

// evaluate brings a part's verdicts up to date with its live objects.
func (r *run) evaluate(ctx context.Context, p *part) (err error) {
	live := make([]render.Object, len(p.items))
	var versions strings.Builder
	for i, it := range p.items {
		live[i] = render.Object{Source: it.Source, Key: it.Key, Manifest: visible(it.live)}
		versions.WriteString(it.live.GetResourceVersion() + " ")
	}
	if p.judged == versions.String() {
		return nil
	}
	p.verdicts, p.judged = nil, ""
	if p.verdicts, err = r.renderer.Judge(ctx, p.Request, live); err == nil {
		p.judged = versions.String()
	}
	return err
}

// obey lets a health policy overrule kstatus on its own objects, or for a trait that has none on the workload.
func (p *part) obey(source int, verdict render.Verdict) {
	if verdict.Healthy == nil {
		return
	}
	own := slices.DeleteFunc(slices.Clone(p.items), func(it *item) bool { return it.Source != source })
	if *verdict.Healthy {
		for _, it := range own {
			// A policy reads a status that may be about the previous spec.
			if !outdated(it.live) {
				it.health = health.Result{Status: health.Ready}
			}
		}
		return
	}
	if len(own) == 0 {
		own = p.items
	}
	// The verdict is about all of them, and is shown on the first unless kstatus knows which is to blame.
	blamed := own[max(0, slices.IndexFunc(own, func(it *item) bool { return !it.health.Ready() }))]
	if blamed.health.Status != health.Failed {
		blamed.health = health.Result{Status: health.InProgress, Message: cmp.Or(verdict.Message, blamed.health.Message, "its health policy is not met")}
	}
}

func outdated(live *unstructured.Unstructured) bool {
	observed, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if !found {
		// These always report one, so their controller has yet to see them.
		return live.GroupVersionKind().Group == "apps" && live.GetKind() != "ControllerRevision"
	}
	return observed < live.GetGeneration()
}

func isSecret(u *unstructured.Unstructured) bool {
	return u.GetKind() == "Secret" && u.GetAPIVersion() == "v1"
}

// visible keeps a Secret's data from leaving the process for a renderer.
func visible(live *unstructured.Unstructured) *unstructured.Unstructured {
	if !isSecret(live) {
		return live
	}
	content := maps.Clone(live.Object)
	delete(content, "data")
	return &unstructured.Unstructured{Object: content}
}

const (
	withheld = "REDACTED"
	// shortestSecret keeps values such as "1" from blanking every number.
	shortestSecret = 4
)

// withoutSecrets bounds a template's words, and blanks the values of the rendered Secrets, which it can read from its
// parameters.
func (l *listing) withoutSecrets(text string) string {
	if text == "" {
		return ""
	}
	var values []string
	for _, it := range l.items {
		if !isSecret(it.Manifest) {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			data, _ := it.Manifest.Object[field].(map[string]any)
			for _, value := range data {
				written, _ := value.(string)
				decoded, _ := base64.StdEncoding.DecodeString(written)
				if values = append(values, written); field == "data" {
					values = append(values, string(decoded))
				}
			}
		}
	}
	// The longest go first, since one may hold another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, value := range values {
		if len(value) >= shortestSecret {
			text = strings.ReplaceAll(text, value, withheld)
		}
	}
	return membership.Clip(text)
}
