/* networkAnnotation: an annotation that the CNI could read otherwise than topogate does. */
#include "admit/check.h"

void check_network_annotation(struct inquiry *inquiry)
{
    const struct pod_view *pod = inquiry->pod;
    if (pod->bad_annotation_cause)
        breach(inquiry, &pod->bad_annotation, NULL,
               "%s, so the pod could be on any network; write the annotation plainly",
               pod->bad_annotation_cause);
}
