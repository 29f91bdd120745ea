package watch_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func limitReporter(t *testing.T) controller.Definition {
	return reporter(func(ctx context.Context) reading {
		limit := testkit.Must(watch.NewSetting(ctx, "limits", func(data map[string]string) (int, error) {
			if data == nil {
				return 1, nil
			}
			return strconv.Atoi(data["text"])
		}))(t)
		return func(ctx context.Context, _ *widget) (string, error) { return strconv.Itoa(limit.Get(ctx)), nil }
	})
}

func TestASettingKeepsItsLastGoodValue(t *testing.T) {
	rig := newRig(t)
	rig.Start(limitReporter(t))
	rig.Create("Widget", "a", spec{})
	shows(t, rig, "a", "1")
	setConfigMap(t, rig, "limits", "5", nil)
	shows(t, rig, "a", "5")
	setConfigMap(t, rig, "limits", "five", nil)
	rig.Eventually("the bad value to be reported", func() bool { return rig.Logs.FilterMessageSnippet("invalid ConfigMap").Len() == 1 })
	rig.Create("Widget", "b", spec{})
	shows(t, rig, "b", "5")
	deleteConfigMap(t, rig, "limits")
	shows(t, rig, "a", "1")
}

func TestASettingThatIsInvalidAtTheStartHoldsItsControllerUp(t *testing.T) {
	for want, fix := range map[string]func(*testing.T, *testkit.Rig){
		"5": func(t *testing.T, rig *testkit.Rig) { setConfigMap(t, rig, "limits", "5", nil) },
		"1": func(t *testing.T, rig *testkit.Rig) { deleteConfigMap(t, rig, "limits") },
	} {
		t.Run("until it is "+want, func(t *testing.T) {
			rig := newRig(t)
			heldUpBy := func(text string) {
				t.Helper()
				rig.Eventually("the verdict on "+text, func() bool {
					problem := fmt.Sprint(rig.Host.Ready())
					return len(rig.Runs("a")) > 0 || strings.Contains(problem, rig.Namespace+"/limits") && strings.Contains(problem, text)
				})
				if len(rig.Runs("a")) > 0 {
					t.Fatalf("the controller ran with the limit %s, which nobody chose", rig.Get("Widget", "a").Status.Value)
				}
			}
			setConfigMap(t, rig, "limits", "five", nil)
			rig.Create("Widget", "a", spec{})
			rig.Start(limitReporter(t))
			heldUpBy("five")
			rig.Eventually("the warning", func() bool { return rig.Logs.FilterMessageSnippet("Waiting for cache sync").Len() == 1 })
			setConfigMap(t, rig, "limits", "six", nil)
			heldUpBy("six")
			fix(t, rig)
			shows(t, rig, "a", want)
			if err := rig.Host.Ready(); err != nil {
				t.Error(err)
			}
		})
	}
}
