// Package placement is the controller of Placements.
//
//   - It writes nothing but the Placement's status. It never copies, changes or deletes a RemoteResource.
//   - A picked Target stays picked until the spec or the Target's labels say otherwise, or it fails over, and then
//     until another is there to take its place.
//   - A new Placement starts from the clusters that its members are already in.
package placement
