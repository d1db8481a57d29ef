/* The person who ends grace periods. */
#ifndef SIM_OPERATOR_H
#define SIM_OPERATOR_H

/* Sends INIT as soon as a daemon asks for it, until the namespace has served. */
void operator_attend_first_start(void);

/* Each goes to some daemon, whether or not it is wise. */
void operator_resume(void);
void operator_init(void);

#endif
