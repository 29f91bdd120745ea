package controllerruntime

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

// hostedManager is a manager of at most one controller, with no listener, Lease or informer of its own.
type hostedManager struct {
	scope      *host.Scope
	bridge     *bridge.Bridge
	sources    *sources
	cache      *hostedCache
	runnables  *runnables
	client     client.Client
	reader     client.Reader
	converters conversion.Registry
	webhooks   *webhookServer
	controller *stockController
}

func newManager(scope *host.Scope, options Options) (m *hostedManager, err error) {
	m = &hostedManager{scope: scope, runnables: newRunnables(scope), converters: conversion.NewRegistry(), webhooks: newWebhookServer(scope)}
	if m.bridge, err = bridge.New(scope, options.Scheme); err != nil {
		return nil, err
	}
	m.sources = newSources(m.bridge)
	if m.cache, err = newCache(scope, options, m.sources); err != nil {
		return nil, err
	}
	cluster, clients := scope.Host.Cluster, options.Client
	if clients.HTTPClient != nil {
		return nil, errors.New("a client with its own HTTPClient is not supported: writes are fenced and tracked in the process's")
	}
	clients.HTTPClient, clients.Scheme = cluster.HTTP, options.Scheme
	if clients.Mapper == nil {
		if clients.Mapper, err = apiutil.NewDynamicRESTMapper(cluster.Config, cluster.HTTP); err != nil {
			return nil, err
		}
	}
	var cached client.CacheOptions
	if clients.Cache != nil {
		cached = *clients.Cache
	}
	if cached.Reader == nil {
		cached.Reader = m.cache
	}
	clients.Cache = nil
	if m.reader, err = client.New(cluster.Config, clients); err != nil {
		return nil, err
	}
	clients.Cache = &cached
	m.client, err = client.New(cluster.Config, clients)
	return m, err
}

func (m *hostedManager) Add(r manager.Runnable) (err error) {
	switch {
	case !isController(r):
		m.runnables.add(r)
		return nil
	case m.controller != nil:
		err = errors.New("a definition hosts one controller: give the second a Define of its own")
	default:
		m.controller, err = newStockController(r)
	}
	if err != nil {
		m.scope.Fail(err) // Even if setup drops the error.
	}
	return err
}

func (m *hostedManager) GetControllerOptions() config.Controller {
	// Definitions have unique names already, and one may be built many times in a test binary.
	// The loop recovers from panics, and counts them.
	return config.Controller{SkipNameValidation: new(true), RecoverPanic: new(false), Logger: m.GetLogger()}
}

func (m *hostedManager) GetHTTPClient() *http.Client               { return m.scope.Host.Cluster.HTTP }
func (m *hostedManager) GetConfig() *rest.Config                   { return rest.CopyConfig(m.scope.Host.Cluster.Config) }
func (m *hostedManager) GetCache() cache.Cache                     { return m.cache }
func (m *hostedManager) GetScheme() *runtime.Scheme                { return m.client.Scheme() }
func (m *hostedManager) GetClient() client.Client                  { return m.client }
func (m *hostedManager) GetFieldIndexer() client.FieldIndexer      { return m.cache }
func (m *hostedManager) GetRESTMapper() meta.RESTMapper            { return m.client.RESTMapper() }
func (m *hostedManager) GetAPIReader() client.Reader               { return m.reader }
func (m *hostedManager) GetLogger() logr.Logger                    { return zapr.NewLogger(m.scope.Logger) }
func (m *hostedManager) Elected() <-chan struct{}                  { return m.runnables.elected }
func (m *hostedManager) GetConverterRegistry() conversion.Registry { return m.converters }

func (*hostedManager) Start(context.Context) error { return byProcess("starting the manager") }

func (*hostedManager) AddMetricsServerExtraHandler(path string, _ http.Handler) error {
	return byProcess("serving " + path)
}

func (m *hostedManager) AddHealthzCheck(name string, check healthz.Checker) error {
	return m.addCheck(host.HealthCheck{Name: name, Liveness: true, Check: check})
}

func (m *hostedManager) AddReadyzCheck(name string, check healthz.Checker) error {
	return m.addCheck(host.HealthCheck{Name: name, Check: check})
}

func (m *hostedManager) addCheck(check host.HealthCheck) error {
	if !m.scope.Building() {
		return fmt.Errorf("the health check %s must be added during setup", check.Name)
	}
	m.scope.Checks = append(m.scope.Checks, check)
	return nil
}

func byProcess(what string) error {
	return fmt.Errorf("%s is not supported: sharedmain runs the controller, and serves the probes and metrics", what)
}

func (m *hostedManager) GetWebhookServer() webhook.Server { return m.webhooks }
