package release

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// countAnnotation holds "COUNT NAME UID" on an owner that has releases. A backup keeps it where it drops the status.
const countAnnotation = "releases.trimtab.dev/count"

// AwaitRestore returns a [render.Error] while an owner is back from a backup and the Secrets of its releases are not.
// Going on would generate other passwords, and run the install hooks again. Otherwise it records how many there are.
func (m *Manager) AwaitRestore(ctx context.Context, obj metav1.Object) error {
	owner, recorded := OwnerOf(obj), obj.GetAnnotations()[countAnnotation]
	secrets, err := store{m.secrets, findReleases}.stored(ctx, owner)
	if err != nil || recorded == "" && len(secrets) == 0 {
		return err
	}
	var (
		count     int
		name, uid string
	)
	// A copy under another name is a new owner, and so is one whose annotation cannot be read.
	_, _ = fmt.Sscan(recorded, &count, &name, &uid)
	if name == owner.Name && types.UID(uid) != obj.GetUID() && len(secrets) < count {
		return render.Errorf(reasonNotRestored, "it was restored or copied, and %d of the %d Secrets trimtab.release.* with its charts' passwords are missing: "+
			"restore them, or go on without them: kubectl -n %s annotate %ss.trimtab.dev %s %s-",
			count-len(secrets), count, owner.Namespace, strings.ToLower(owner.Kind), owner.Name, countAnnotation)
	}
	var value *string
	if len(secrets) > 0 {
		value = new(fmt.Sprintf("%d %s %s", len(secrets), owner.Name, obj.GetUID()))
		if *value == recorded {
			return nil
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": obj.GetUID(), "annotations": map[string]*string{countAnnotation: value}}})
	if err != nil {
		return err
	}
	if owner.Kind == "Application" {
		_, err = m.owners.Applications(owner.Namespace).Patch(ctx, owner.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	} else {
		_, err = m.owners.ApplicationBindings(owner.Namespace).Patch(ctx, owner.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	// Invalid means another UID: the owner has been replaced.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
		return fmt.Errorf("recording the number of releases: %w", err)
	}
	return nil
}
