{{- $live := not .Values.shadow }}
{{- range $name := compact (list "shim" (and (include "rota.hasWebhook" .) "webhook")) }}
{{- $account := printf "%s-%s" $.Release.Name $name }}
{{- $shim := eq $name "shim" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rota.metadata" (dict "root" $ "name" $name) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $account }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  {{- if $shim }}
  - {apiGroups: [""], resources: [nodes, pods, persistentvolumes, persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list, watch]}
  # To warn when no webhook vouches for users.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  {{- if $live }}
  # Placeholders are created and deleted; victims are deleted.
  - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [pods/binding, events], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status, persistentvolumes, persistentvolumeclaims], verbs: [patch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
  namespace: {{ include "rota.configNamespace" $ | quote }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [yunikorn-defaults, yunikorn-configs], verbs: [list, watch]}
  {{- if and $shim $live }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rota-shim], verbs: [get, update]}
  {{- end }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $account }}
  {{- if eq $kind "Role" }}
  namespace: {{ include "rota.configNamespace" $ | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
