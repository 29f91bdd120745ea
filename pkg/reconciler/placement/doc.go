// Package placement is the controller of Placements.
//
//   - It writes nothing but the Placement's status. It never copies, changes or deletes a RemoteResource.
//   - A picked Target stays picked until the spec or the Target's labels say otherwise, or it fails over, and then
//     until another is there to take its place.
//   - A new Placement starts from the clusters that its members are already in.
//
// # How a Placement picks
//
// Only Ready Targets are picked, those with the fewest Placements first. A first choice waits up to 3 seconds for
// Targets that have just been created. Sharded replicas that choose at the same moment spread Placements slightly less
// evenly. The condition `Scheduled` says why `status.targets` falls short, and `ResourcesReady` reports on the group.
//
//   - The choice stays when the controller restarts, a Target is added, or the load changes. `all` takes each new
//     Target once it is Ready.
//   - An unready Target stays. If `failoverAfter` is set and `all` is not, it is replaced after that time by one that
//     is Ready, and is not taken back.
//   - A Target that stops matching is dropped once a Ready one that matches can take over. A selector that matches
//     nothing empties no cluster.
//   - A smaller `count` drops those that do not match, then the unready, then the most loaded.
//   - If the Placement is deleted, what was delivered stays, and is still kept up to date.
//   - If two Placements select one RemoteResource, all three report the conflict. The object stays where it is, or is
//     not delivered.
//
// A dropped cluster is cleaned up after the object has been applied in the picked ones that answer. Each RemoteResource
// of a group moves on its own. A binding leaves its old clusters once it is also healthy in one new one.
package placement
