package apiserver

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// serverVersion is the release whose API types this package is built with.
var serverVersion = version.Info{Major: "1", Minor: "36", GitVersion: "v1.36.0+in-memory"}

// discover serves the paths that name no resource.
func (s *Server) discover(c *call) (reply, error) {
	if c.Verb != "get" {
		return reply{}, errNoSuchMethod
	}
	s.mu.Lock()
	served := s.served()
	s.mu.Unlock()
	switch parts := strings.Split(strings.Trim(c.Path, "/"), "/"); {
	case parts[0] == "version":
		return jsonReply(http.StatusOK, serverVersion)
	case parts[0] == "healthz" || parts[0] == "livez" || parts[0] == "readyz":
		return reply{code: http.StatusOK, body: []byte("ok")}, nil
	case parts[0] == "api" && len(parts) == 1:
		return jsonReply(http.StatusOK, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case parts[0] == "api":
		return resourceList(served, schema.GroupVersion{Version: parts[1]})
	case parts[0] != "apis":
		return reply{}, notModelled("the path %s", c.Path)
	case len(parts) == 1:
		return jsonReply(http.StatusOK, metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}, Groups: groupsOf(served)})
	case len(parts) == 2:
		for _, g := range groupsOf(served) {
			if g.Name == parts[1] {
				g.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
				return jsonReply(http.StatusOK, g)
			}
		}
		return reply{}, errNoSuchPath
	default:
		return resourceList(served, schema.GroupVersion{Group: parts[1], Version: parts[2]})
	}
}

func groupsOf(served []*resource) []metav1.APIGroup {
	var groups []metav1.APIGroup
	for _, r := range served {
		if r.Group == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == r.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, metav1.APIGroup{Name: r.Group})
		}
		g, v := &groups[i], metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if !slices.Contains(g.Versions, v) {
			g.Versions = append(g.Versions, v)
			slices.SortFunc(g.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
				return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
			})
			g.PreferredVersion = g.Versions[0]
		}
	}
	return groups
}

func resourceList(served []*resource, gv schema.GroupVersion) (reply, error) {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for _, r := range served {
		if r.GroupVersion() != gv {
			continue
		}
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: r.Resource, SingularName: r.singular, Namespaced: r.is(namespaced), Kind: r.kind,
			Verbs: r.verbs(), ShortNames: r.shortNames, Categories: r.categories,
		})
		for _, name := range r.subresources() {
			sub := metav1.APIResource{Name: r.Resource + "/" + name, Namespaced: r.is(namespaced), Kind: r.kind, Verbs: subresourceVerbs(name)}
			if name == "scale" {
				sub.Group, sub.Version, sub.Kind = scaleResource.Group, scaleResource.Version, scaleResource.kind
			}
			list.APIResources = append(list.APIResources, sub)
		}
	}
	if list.APIResources == nil {
		return reply{}, errNoSuchPath
	}
	return jsonReply(http.StatusOK, list)
}
