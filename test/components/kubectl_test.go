package components

import (
	"os"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// fix runs the commands that end a message: in a shell if kubectl is on PATH, and otherwise as their API calls.
func (r *rig) fix(message string) {
	r.Helper()
	_, script, ok := strings.Cut(message, "run: ")
	if !ok {
		r.Fatalf("the message has no commands: %s", message)
	}
	if _, err := exec.LookPath("kubectl"); err == nil {
		shell := exec.CommandContext(r.Context(), "sh", "-ec", script)
		shell.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+r.TempDir())
		if out, err := shell.CombinedOutput(); err != nil {
			r.Fatalf("%s: %v\n%s", script, err, out)
		}
		return
	}
	for command := range strings.SplitSeq(script, "; ") {
		r.must(r.kubectl(strings.Fields(command)))
	}
}

func (r *rig) kubectl(words []string) (err error) {
	flags := map[string]string{}
	for i, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			flags[name] = value
		} else if word == "-n" || word == "-p" {
			flags[word] = strings.Trim(words[i+1], "'")
		}
	}
	ctx, options, rbac := r.Context(), metav1.CreateOptions{}, r.kube.RbacV1()
	meta := metav1.ObjectMeta{Namespace: flags["-n"], Name: words[3]}
	var rules []rbacv1.PolicyRule
	for name := range strings.SplitSeq(flags["--resource"], ",") {
		resource := schema.ParseGroupResource(name)
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: strings.Split(flags["--verb"], ",")})
	}
	namespace, account, _ := strings.Cut(flags["--serviceaccount"], ":")
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: account}}
	switch words[1] + " " + words[2] {
	case "get namespace":
		if _, err = r.kube.CoreV1().Namespaces().Get(ctx, meta.Name, metav1.GetOptions{}); err != nil {
			_, err = r.kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, options)
		}
	case "create serviceaccount":
		_, err = r.kube.CoreV1().ServiceAccounts(meta.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, options)
	case "create role":
		_, err = rbac.Roles(meta.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, options)
	case "create clusterrole":
		_, err = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, options)
	case "create rolebinding":
		role := rbacv1.RoleRef{Kind: "Role", Name: flags["--role"]}
		_, err = rbac.RoleBindings(meta.Namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	case "create clusterrolebinding":
		role := rbacv1.RoleRef{Kind: "ClusterRole", Name: flags["--clusterrole"]}
		_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, options)
	case "patch applications.trimtab.dev":
		r.patch("app/"+meta.Namespace+"/"+meta.Name, flags["-p"])
	default:
		r.Fatalf("unknown command %q", words)
	}
	return err
}
