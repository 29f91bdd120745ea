// Package rollout is the controller of ApplicationDeployments.
//
//   - It writes no workload. The owner's controller applies what the ApplicationDeployment's status says.
//   - It changes an existing HTTPRoute only with the Application's rights, never deletes one, and puts it back.
//   - One that is deleted first takes the traffic off its canaries, for as long as its deadline allows.
//   - Except to check a route that it has borrowed, it makes no request while nothing changes.
package rollout
