package adopt

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	helmOwner    = "helm"
	adoptedOwner = "trimtab"
	helmPrefix   = "sh.helm.release.v1."
	// adoptedPrefix begins the name of a record that Helm no longer finds.
	adoptedPrefix = "trimtab.adopted."
	maxRecord     = 64 << 20
)

// readRecords returns a release's Secrets, the newest last. Those of an earlier handover count only if Helm has none
// that is newer, so that one which was interrupted can be finished.
func readRecords(ctx context.Context, secrets corev1client.SecretInterface, name string) ([]corev1.Secret, error) {
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: fmt.Sprintf("owner in (%s,%s),name=%s", helmOwner, adoptedOwner, name)})
	if err != nil {
		return nil, fmt.Errorf("reading Helm's records: %w", err)
	}
	records := list.Items
	// The oldest is moved first, so Helm has the newest for as long as it has any.
	if slices.ContainsFunc(records, isHelms) {
		records = slices.DeleteFunc(records, func(s corev1.Secret) bool { return !isHelms(s) })
	}
	number := func(s corev1.Secret) int {
		n, _ := strconv.Atoi(s.Labels["version"])
		return n
	}
	slices.SortFunc(records, func(a, b corev1.Secret) int { return number(a) - number(b) })
	return records, nil
}

func isHelms(s corev1.Secret) bool { return s.Labels["owner"] == helmOwner }

// decode reads a record as Helm's storage does, whose package would link in its SQL drivers.
func decode(record corev1.Secret) (*helmrelease.Release, error) {
	var r helmrelease.Release
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(record.Data["release"])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxRecord)).Decode(&r)
	}
	if err != nil || r.Info == nil || r.Chart == nil || r.Chart.Metadata == nil {
		return nil, fmt.Errorf("the Secret %s is not a release record of Helm 3 or 4", record.Name)
	}
	return &r, nil
}

// hide moves a record to where Helm does not look.
func hide(ctx context.Context, secrets corev1client.SecretInterface, record corev1.Secret) error {
	if !isHelms(record) {
		return nil
	}
	moved := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name:   adoptedPrefix + strings.TrimPrefix(record.Name, helmPrefix),
		Labels: map[string]string{"owner": adoptedOwner, "name": record.Labels["name"], "version": record.Labels["version"]},
	}, Data: record.Data}
	_, err := secrets.Create(ctx, moved, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = secrets.Update(ctx, moved, metav1.UpdateOptions{})
	}
	if err == nil {
		err = secrets.Delete(ctx, record.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &record.ResourceVersion}})
	}
	if err != nil {
		return fmt.Errorf("moving Helm's record %s: %w", record.Name, err)
	}
	return nil
}
