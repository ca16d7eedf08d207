{{- if include "rota.hasWebhook" . }}
{{- $webhook := .Values.webhook }}
{{- $self := dict "root" . "name" "webhook" }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $config := include "rota.configNamespace" . }}
{{- $tls := dict }}
{{- if $webhook.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "rota.metadata" $self | nindent 2 }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ toJson $webhook.issuerRef }}
{{- else }}
{{- /* An upgrade keeps the certificate that is in use. */}}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $ca := genCA $name 3650 }}
{{- $pair := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "rota.metadata" $self | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $tls | nindent 2 }}
{{- end }}
---
{{- $scheduler := first .Values.schedulerNames | default "rota" }}
{{- $args := list "webhook" "--namespace" $config "--scheduler-name" $scheduler "--cert" "/secrets/tls.crt" "--key" "/secrets/tls.key" }}
{{- $restart := dict "checksum/certificate" (get $tls "tls.crt" | sha256sum) }}
{{ include "rota.deployment" (dict "root" . "name" "webhook" "args" $args "port" 443 "annotations" $restart) }}
{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate-conf" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  # Webhooks are called in the order of these names. YuniKorn's, if it is there, would refuse a user that Rota's had written.
  name: zz-{{ $name }}
  {{- if $webhook.issuerRef }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}, path: {{ $path }}}
      {{- with get $tls "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    {{- if eq $kind "Mutating" }}
    name: identity.webhook.rota
    failurePolicy: {{ $webhook.failurePolicy }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ append $webhook.exemptNamespaces $.Release.Namespace | uniq | toJson }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, replicationcontrollers]}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets, daemonsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
    matchConditions:
      # So that an absent webhook never stops a finalizer from being removed, or a label from being set.
      - name: not-a-pod-that-keeps-its-user
        expression: >-
          request.operation != 'UPDATE' || request.kind.kind != 'Pod' ||
          object.metadata.?annotations[?'yunikorn.apache.org/user.info'] !=
          oldObject.metadata.?annotations[?'yunikorn.apache.org/user.info']
    {{- else }}
    name: queues.webhook.rota
    # The core checks a configuration again, and keeps the old one if it is wrong.
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $config | quote }}}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    {{- end }}
{{- end }}
{{- end }}
