#include "engine/kubernetes/warning.h"

#include "base/text.h"

void hutch__kube_warn(const struct hutch__call *call, const struct hutch__buf *message)
{
    if (!call->on_warning || !message->length || message->failed)
        return;
    HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
    hutch__text_append_utf8(&valid, message->data, message->length);
    HUTCH_AUTO_FREE char *printable = hutch__text_printable(hutch__buf_text(&valid));
    if (printable && !valid.failed)
        call->on_warning(call->warning_data, printable);
}
