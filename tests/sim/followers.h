/* Clients that follow who holds a name with WATCH, and hold it to what it promises. */
#ifndef SIM_FOLLOWERS_H
#define SIM_FOLLOWERS_H

/* Each follows one of the first `names` names. */
void followers_begin(unsigned followers, unsigned names);
void followers_finish(void);

#endif
