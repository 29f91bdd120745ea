//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// asRival writes as another controller would.
var asRival = metav1.PatchOptions{FieldManager: "rival"}

// rival undoes each repair of a child at once. The controller must name it in the owner's status, and back off.
func (r *rig) rival(*rand.Rand) (string, error) {
	// pkg/children promises no more in the first minute.
	const mostRepairs = 15
	s := r.newScene(rivalled)
	s.apply(applications, "shop", "spec: {components: [{name: base, type: note, properties: {text: ours}}]}")
	s.awaitReady(applications, "shop")
	repairs, reported, began := -1, false, time.Now()
	s.do(func() error {
		end := began.Add(lasting(time.Second, 20*time.Second))
		for ticks := time.Tick(20 * time.Millisecond); !reported || time.Now().Before(end); <-ticks {
			child, err := s.of(configMaps).Get(r.ctx, "shop-base", metav1.GetOptions{})
			if err == nil && field(child, "data", "text") == "ours" {
				repairs++
				_, err = s.of(configMaps).Patch(r.ctx, "shop-base", types.MergePatchType, []byte(`{"data": {"text": "theirs"}}`), asRival)
			}
			var owner *unstructured.Unstructured
			if err == nil {
				owner, err = s.of(applications).Get(r.ctx, "shop", metav1.GetOptions{})
			}
			if err != nil {
				return err
			}
			reported = reported || ready(owner)["reason"] == "Contested" && strings.Contains(fmt.Sprint(ready(owner)["message"]), asRival.FieldManager)
			if repairs > mostRepairs || time.Since(began) > patience {
				return fmt.Errorf("after %d repairs in %.0f s against a rival, the owner says %v", repairs, time.Since(began).Seconds(), ready(owner))
			}
		}
		return nil
	})
	proof := fmt.Sprintf("a rival was reported, and got %d repairs in %.0f s", repairs, time.Since(began).Seconds())
	if *long {
		s.awaitText("shop-base", "ours")
	}
	return proof, s.end()
}
