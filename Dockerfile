FROM python:3.15-slim

# Kernels are compiled into the image. "generic" lets them load on any processor of this kind.
ENV NUMBA_CACHE_DIR=/opt/driftarm/kernels NUMBA_CPU_NAME=generic
ENV PATH=/opt/driftarm/venv/bin:$PATH DRIFTARM_HOST=0.0.0.0 DRIFTARM_STATE=/opt/driftarm/state

RUN useradd --uid 10001 --create-home driftarm && install -d -o driftarm /opt/driftarm
USER 10001
WORKDIR /opt/driftarm
COPY --chown=10001 . source
RUN python -m venv venv && pip install --no-cache-dir --constraint source/constraints.txt ./source
RUN python -c "from driftarm.service.engine.warmup import warm_up; warm_up()"
# Any uid may keep its state here, since a platform may choose its own.
RUN mkdir -m 1777 state

VOLUME /opt/driftarm/state
EXPOSE 8000
ENTRYPOINT ["driftarm"]
CMD ["serve"]
