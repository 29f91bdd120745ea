// Package target is the controller of Targets.
//
//   - A Target is Ready while its cluster answers. While that does not change, nothing is written or logged.
//   - A Target that has deliveries neither goes nor comes to stand for another cluster, unless an annotation says so.
//   - It never changes or deletes anything in the cluster.
package target
