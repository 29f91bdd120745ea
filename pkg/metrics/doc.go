// Package metrics names the series that every controller reports with no code of its own, and lets it add more.
//
// The constants are the names on the Prometheus endpoint. Every series has a controller label, and none has an
// object's name or namespace, so their number does not grow with the cluster.
package metrics
