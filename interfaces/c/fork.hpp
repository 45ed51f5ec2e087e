// A driver's threads do not exist in a forked child, so any wait for them there would last for ever.
#pragma once

namespace clgraft::api {

/// Call before a driver is started. It refuses as the next one does.
void note_driver_use();

void refuse_after_fork();

/// Whether this process was forked from one that had started a driver.
bool is_forked();

} // namespace clgraft::api
