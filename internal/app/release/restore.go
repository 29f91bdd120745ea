package release

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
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
	var value string
	if len(secrets) > 0 {
		value = fmt.Sprintf("%d %s %s", len(secrets), owner.Name, obj.GetUID())
	}
	if err := revision.Annotate(ctx, m.owners, obj, map[string]string{countAnnotation: value}); err != nil {
		return fmt.Errorf("recording the number of releases: %w", err)
	}
	return nil
}
