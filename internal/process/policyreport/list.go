package policyreport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Replica is a live replica.
type Replica struct {
	Process Process
	// Name is its pod's, or its host's.
	Name string
	// Version is empty if it has yet to report one.
	Version string
}

// Lister finds the live replicas through the API server.
type Lister struct {
	client    kubernetes.Interface
	namespace string
	// serverTime is the Date of the latest reply.
	serverTime atomic.Pointer[time.Time]
}

// NewLister makes no request. namespace is the system namespace, or empty for all.
func NewLister(config *rest.Config, namespace string) (s *Lister, err error) {
	s = &Lister{namespace: namespace}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, &s.serverTime} })
	s.client, err = kubernetes.NewForConfig(config)
	return s, err
}

type dateReader struct {
	next http.RoundTripper
	date *atomic.Pointer[time.Time]
}

func (d dateReader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	if err == nil {
		if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
			d.date.Store(&date)
		}
	}
	return resp, err
}

// List returns the replicas whose Lease is fresh, and the pods that should have one and do not.
func (s *Lister) List(ctx context.Context) ([]Replica, error) {
	pods, err := s.client.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the replicas' pods: %w", err)
	}
	leases, now, err := s.leases(ctx, ProcessLabel)
	if err != nil {
		return nil, err
	}
	return live(leases, pods.Items, now), nil
}

// Fresh returns the Leases that match a selector and have not expired.
func (s *Lister) Fresh(ctx context.Context, selector string) ([]coordinationv1.Lease, error) {
	leases, now, err := s.leases(ctx, selector)
	return slices.DeleteFunc(leases, func(lease coordinationv1.Lease) bool { return expired(&lease, now) }), err
}

func (s *Lister) leases(ctx context.Context, selector string) ([]coordinationv1.Lease, time.Time, error) {
	leases, err := s.client.CoordinationV1().Leases(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("listing the replicas' Leases: %w", err)
	}
	now := s.serverTime.Load()
	if now == nil {
		return nil, time.Time{}, errors.New("the API server's replies have no Date header to judge the age of Leases by")
	}
	return leases.Items, *now, nil
}

func live(leases []coordinationv1.Lease, pods []corev1.Pod, now time.Time) []Replica {
	var replicas []Replica
	for i := range leases {
		lease := &leases[i]
		if expired(lease, now) {
			continue
		}
		r := Replica{Process: Process(lease.Labels[ProcessLabel]), Name: lease.Name, Version: lease.Annotations[versionAnnotation]}
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
			r.Name = *holder
		}
		replicas = append(replicas, r)
	}
	for i := range pods {
		pod := &pods[i]
		process := Process(pod.Spec.ServiceAccountName)
		reported := slices.ContainsFunc(replicas, func(r Replica) bool { return r.Process == process && r.Name == pod.Name })
		if (process == Controller || process == Webhook) && !reported && owesReport(pod, now) {
			replicas = append(replicas, Replica{Process: process, Name: pod.Name})
		}
	}
	return replicas
}

// owesReport is true of a pod that is Ready, or is new. One that stays unready and silent is as good as dead.
func owesReport(pod *corev1.Pod, now time.Time) bool {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return ready || now.Sub(pod.CreationTimestamp.Time) <= leaseDuration
}

// Outstanding says what keeps the replicas from all applying a version. Each required process needs at least one.
func Outstanding(replicas []Replica, version string, required []Process) []string {
	var outstanding []string
	for _, process := range required {
		if !slices.ContainsFunc(replicas, func(r Replica) bool { return r.Process == process }) {
			outstanding = append(outstanding, fmt.Sprintf("%s has no live replica", process))
		}
	}
	for _, r := range replicas {
		if r.Version == "" {
			outstanding = append(outstanding, fmt.Sprintf("%s on %s has yet to report a policy", r.Process, r.Name))
		} else if r.Version != version {
			outstanding = append(outstanding, fmt.Sprintf("%s on %s applies %s", r.Process, r.Name, r.Version))
		}
	}
	return outstanding
}
